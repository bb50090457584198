// The official SDK clients behind one interface, so that a test runs with each of them.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { createInterface } from "node:readline";
import { Client as ClientV2 } from "@modelcontextprotocol/client";
import { StdioClientTransport as StdioV2 } from "@modelcontextprotocol/client/stdio";
import { Client as ClientV1 } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport as StdioV1 } from "@modelcontextprotocol/sdk/client/stdio.js";
import { z } from "zod";
import { type Launch, pythonClient } from "./programs.ts";
import { Result, type Tool, ToolList } from "./replies.ts";

export type Arguments = Record<string, unknown>;

/** A connected client. A JSON-RPC error rejects with its `code`. */
export interface Client extends AsyncDisposable {
  list(): Promise<Tool[]>;
  call(name: string, args: Arguments): Promise<Result>;
}

/** A client that can also report a call's progress. */
export interface ProgressClient extends Client {
  call(name: string, args: Arguments, onProgress?: (progress: number) => void): Promise<Result>;
}

const modernRevision = "2026-07-28";
const identity = { name: "interop", version: "1.0.0" };

function adapt(sdk: ClientV1 | ClientV2): ProgressClient {
  return {
    list: async () => ToolList.parse(await sdk.listTools()).tools,
    async call(name, args, onProgress) {
      const params = { name, arguments: args };
      const options = onProgress && {
        onprogress: (update: { progress: number }) => onProgress(update.progress),
      };
      const reply =
        sdk instanceof ClientV1
          ? sdk.callTool(params, undefined, options)
          : sdk.callTool(params, options);
      return Result.parse(await reply);
    },
    [Symbol.asyncDispose]: () => sdk.close(),
  };
}

/** Connects with the `initialize` handshake. */
export async function connectV1(server: Launch): Promise<ProgressClient> {
  const sdk = new ClientV1(identity);
  await sdk.connect(new StdioV1(server));
  return adapt(sdk);
}

/** Connects with `server/discover`, and fails rather than fall back to the handshake. */
export async function connectV2(server: Launch): Promise<ProgressClient> {
  const sdk = new ClientV2(identity, { versionNegotiation: { mode: { pin: modernRevision } } });
  await sdk.connect(new StdioV2(server));
  return adapt(sdk);
}

const PythonReply = z.object({
  result: z.unknown().optional(),
  error: z.object({ code: z.number(), message: z.string() }).optional(),
});

/** Connects through `python/client.py`, which negotiates as the SDK does by default. */
export async function connectPython(server: Launch): Promise<Client> {
  const { command, args } = pythonClient(server);
  const child = spawn(command, args, { stdio: ["pipe", "pipe", "inherit"] });
  const closed = once(child, "close");
  const lines = createInterface(child.stdout)[Symbol.asyncIterator]();

  async function ask(request: object): Promise<unknown> {
    child.stdin.write(`${JSON.stringify(request)}\n`);
    const line = await lines.next();
    assert.ok(!line.done, "the Python client exited");
    const { result, error } = PythonReply.parse(JSON.parse(line.value));
    if (error) throw Object.assign(new Error(error.message), error);
    return result;
  }

  async function close(): Promise<void> {
    child.stdin.end();
    assert.deepEqual(await closed, [0, null], "the Python client did not close cleanly");
  }

  const revision = await ask({ method: "revision" });
  if (revision !== modernRevision) await close();
  assert.equal(revision, modernRevision);
  return {
    list: async () => ToolList.parse(await ask({ method: "list" })).tools,
    call: async (name, values) =>
      Result.parse(await ask({ method: "call", name, arguments: values })),
    [Symbol.asyncDispose]: close,
  };
}

export const typescriptClients = {
  "TypeScript SDK 1.x": connectV1,
  "TypeScript SDK 2.x": connectV2,
};
export const clients = { ...typescriptClients, "Python SDK 2.x": connectPython };
