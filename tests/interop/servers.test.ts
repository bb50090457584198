// Four real servers behind the proxy, used by each official client in each mode.

import assert from "node:assert/strict";
import { after, before, describe, test } from "node:test";
import { z } from "zod";
import { type Arguments, type Client, clients, connectV1 } from "./support/clients.ts";
import {
  everythingServer,
  filesystemServer,
  memoryServer,
  timeServer,
} from "./support/programs.ts";
import { callTool, pages } from "./support/proxy.ts";
import {
  assertRefused,
  Found,
  json,
  type Result,
  Stored,
  text,
  type Tool,
} from "./support/replies.ts";
import { bigText } from "./support/samples.ts";
import { modes, Sandbox } from "./support/sandbox.ts";
import { eventually } from "./support/wait.ts";

const sandbox = new Sandbox();
const note = sandbox.write("note.txt", "Grüße, 世界\n");
const big = sandbox.write("big.txt", bigText);
const servers = {
  files: sandbox.tracked("files", filesystemServer(sandbox.path())),
  memory: memoryServer(sandbox.path("memory.jsonl")),
  everything: everythingServer,
  time: timeServer,
};
const denied = "move_file";
sandbox.configure(servers, { tools: { deny: [`files_${denied}`] } });

/** Calls whose results never vary, so the proxy's can be compared with the server's own. */
const repeatable: [server: string, tool: string, args: Arguments][] = [
  ["files", "read_text_file", { path: note }],
  ["files", "read_text_file", { path: sandbox.path("absent.txt") }],
  ["memory", "open_nodes", { names: ["nobody"] }],
  ["everything", "echo", { message: 'a "quoted"\nline 🚚' }],
  ["everything", "get-tiny-image", {}],
  ["everything", "get-structured-content", { location: "Chicago" }],
];

const directTools = new Map<string, Tool>();
const directResults = new Map<Arguments, Result>();

function payload({ content, structuredContent, isError = false }: Result): object {
  return { content, structuredContent, isError };
}

function definition({ name, description, inputSchema, annotations }: Tool): object {
  return { name, description, inputSchema, annotations };
}

before(async () => {
  for (const [name, launch] of Object.entries(servers)) {
    await using direct = await connectV1(launch);
    for (const tool of await direct.list()) directTools.set(tool.name, tool);
    for (const [server, tool, args] of repeatable) {
      if (server === name) directResults.set(args, await direct.call(tool, args));
    }
  }
  directTools.delete(denied);

  // A list waits only so long for a server with no cached catalog, so the cache is filled first.
  await using client = await connectV1(sandbox.proxy("native"));
  await eventually(async () => {
    const listed = new Set((await client.list()).map((tool) => tool.name));
    assert.deepEqual(new Set(directTools.keys()).difference(listed), new Set());
  });
});
after(() => sandbox[Symbol.dispose]());

for (const [sdk, connect] of Object.entries(clients)) {
  for (const mode of modes) {
    describe(`${sdk}, ${mode}`, () => {
      let client: Client;
      before(async () => {
        client = await connect(sandbox.proxy(mode));
      });
      after(() => client[Symbol.asyncDispose]());

      const call = (server: string, tool: string, args: Arguments): Promise<Result> =>
        callTool(client, mode, server, tool, args);

      if (mode === "native") {
        test("lists the allowed tools as their servers define them", async () => {
          const tools = await client.list();
          assert.deepEqual(
            tools.map((tool) => tool.name),
            [...directTools.keys(), "read_result"].toSorted(),
          );
          for (const tool of tools) {
            assert.equal(tool["outputSchema"], undefined, tool.name);
            const original = directTools.get(tool.name);
            if (original) assert.deepEqual(definition(tool), definition(original));
          }
        });

        test("treats a denied tool as unknown", async () => {
          await assert.rejects(call("files", denied, {}), { code: -32602 });
        });
      } else {
        test("lists three tools", async () => {
          const names = (await client.list()).map((tool) => tool.name);
          assert.deepEqual(names, ["call_tool", "find_tool", "read_result"]);
        });

        test("finds a tool of each server, with its own schema", async () => {
          for (const [query, server, tool] of [
            ["create a new directory", "files", "create_directory"],
            ["search the knowledge graph for nodes", "memory", "search_nodes"],
            ["sum of two numbers", "everything", "get-sum"],
            ["convert a time between timezones", "time", "convert_time"],
          ] as const) {
            const [best] = json(await client.call("find_tool", { query }), Found).matches;
            assert.deepEqual(best, {
              tool_ref: `${server}_${tool}`,
              input_schema: directTools.get(tool)?.inputSchema,
            });
          }
        });

        test("treats a denied tool as unknown", async () => {
          assertRefused(await call("files", denied, {}), "not_found", false);
        });
      }

      test("passes on text, images, structured content and tool errors unchanged", async () => {
        for (const [server, tool, args] of repeatable) {
          const direct = directResults.get(args);
          assert.ok(direct);
          assert.deepEqual(payload(await call(server, tool, args)), payload(direct));
        }
      });

      test("writes to the memory server and reads it back", async () => {
        const entity = { name: `${sdk} ${mode}`, entityType: "client", observations: ["was here"] };
        text(await call("memory", "create_entities", { entities: [entity] }));
        const graph = await call("memory", "open_nodes", { names: [entity.name] });
        assert.deepEqual(graph.structuredContent, { entities: [entity], relations: [] });
      });

      test("converts a time with the Python server", async () => {
        const args = { source_timezone: "UTC", time: "12:00", target_timezone: "Asia/Tokyo" };
        const Converted = z.object({ target: z.object({ datetime: z.string() }) });
        const { target } = json(await call("time", "convert_time", args), Converted);
        assert.match(target.datetime, /T21:00:00\+09:00$/);
      });

      test("refuses arguments that break the schema", async () => {
        const result = await call("everything", "get-sum", { a: "one", b: 2 });
        assertRefused(result, "validation_failed", false);
      });

      test("pages a big file back exactly, though its server is killed midway", async () => {
        const stored = json(await call("files", "read_text_file", { path: big }), Stored);
        const reader = pages(client, stored.result_ref);
        const first = await reader.next();
        const killed = sandbox.kill("files");
        const rest = await Array.fromAsync(reader);
        assert.ok(rest.length > 1, "the file fits in two pages");
        assert.equal([first.value, ...rest].join(""), bigText);

        await eventually(() => assert.notEqual(sandbox.pids("files").at(-1), killed));
        const next = await call("files", "read_text_file", { path: note });
        assert.equal(text(next), "Grüße, 世界\n");
        assert.partialDeepStrictEqual(JSON.parse(text(next, -1)), { notice: "server_restarted" });
      });
    });
  }
}
