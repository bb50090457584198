// The proxy's own tools, used as an agent would use them.

import assert from "node:assert/strict";
import type { Arguments, Client } from "./clients.ts";
import { json, Page, type Result, text } from "./replies.ts";
import type { Mode } from "./sandbox.ts";

/** Calls a server's tool: by its own name in Native, through `call_tool` in Compact. */
export function callTool(
  client: Client,
  mode: Mode,
  server: string,
  tool: string,
  args: Arguments = {},
): Promise<Result> {
  return mode === "native"
    ? client.call(tool, args)
    : client.call("call_tool", { tool_ref: `${server}_${tool}`, arguments: args });
}

/** The pages of a stored result, each fetched only when it is asked for. */
export async function* pages(client: Client, resultRef: string): AsyncGenerator<string, void> {
  let position = {};
  for (;;) {
    const reply = await client.call("read_result", { result_ref: resultRef, ...position });
    const page = json(reply, Page);
    yield text(reply, 1);
    if (page.done) return;
    assert.ok(page.next_cursor, "an unfinished page has no cursor");
    position = { cursor: page.next_cursor };
  }
}
