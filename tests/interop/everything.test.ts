// The real everything server behind the proxy, over each of its transports: all that it offers
// besides plain tools.

import assert from "node:assert/strict";
import { after, before, describe, test } from "node:test";
import { Client } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import type { Arguments } from "./support/clients.ts";
import { listening } from "./support/listening.ts";
import { everythingServer, remoteEverythingServer } from "./support/programs.ts";
import { Result } from "./support/replies.ts";
import { Sandbox } from "./support/sandbox.ts";
import { eventually } from "./support/wait.ts";

const stateless = "2026-07-28";

/** A host that answers every question, and notes the notifications that it gets. */
function host(era: string, heard: string[]): Client {
  const capabilities = { elicitation: { form: {}, url: {} }, sampling: {}, roots: {} };
  const negotiation = era === stateless && { versionNegotiation: { mode: { pin: stateless } } };
  const client = new Client(
    { name: "interop", version: "1.0.0" },
    { capabilities, ...negotiation },
  );
  client.setRequestHandler("elicitation/create", ({ params }) =>
    params.mode === "url" ? { action: "accept" } : { action: "accept", content: { name: "Ada" } },
  );
  client.setRequestHandler("sampling/createMessage", () => ({
    role: "assistant",
    model: "canned",
    content: { type: "text", text: "Lisbon" },
  }));
  client.setRequestHandler("roots/list", () => ({ roots: [{ uri: "file:///project" }] }));
  for (const method of ["notifications/message", "notifications/resources/updated"] as const) {
    client.setNotificationHandler(method, () => void heard.push(method));
  }
  return client;
}

for (const [transport, era] of [
  ["stdio", "2025-11-25"],
  ["stdio", stateless],
  ["http", "2025-11-25"],
  ["sse", "2025-11-25"],
] as const) {
  describe(`everything over ${transport}, for a host of ${era}`, () => {
    const stack = new AsyncDisposableStack();
    const heard: string[] = [];
    const client = host(era, heard);

    before(async () => {
      const sandbox = stack.use(new Sandbox());
      const everything =
        transport === "stdio"
          ? everythingServer
          : {
              type: transport,
              url: stack.use(await listening(remoteEverythingServer(transport))).url,
            };
      sandbox.configure({ everything });
      await client.connect(new StdioClientTransport(sandbox.proxy("native")));
      stack.defer(() => client.close());
      // The server adds the tools that ask things once it knows what its client can answer.
      await eventually(async () => {
        assert.match(JSON.stringify(await client.listTools()), /trigger-sampling-request/);
      });
    });
    after(() => stack.disposeAsync());

    async function call(name: string, args: Arguments = {}): Promise<string> {
      const result = Result.parse(await client.callTool({ name, arguments: args }));
      assert.ok(!result.isError, JSON.stringify(result));
      return JSON.stringify(result.content);
    }

    const calls: [what: string, tool: string, args: Arguments, expected: RegExp][] = [
      ["a plain tool", "get-sum", { a: 2, b: 3 }, /is 5/],
      ["a form", "trigger-elicitation-request", {}, /Ada/],
      ["a link to open", "trigger-url-elicitation", { url: "https://example.com/" }, /accept/],
      ["sampling", "trigger-sampling-request", { prompt: "A city?" }, /Lisbon/],
      ["roots", "get-roots-list", {}, /file:\/\/\/project/],
    ];
    for (const [what, tool, args, expected] of calls) {
      test(what, async () => assert.match(await call(tool, args), expected));
    }

    test("a tool that runs only as a task", async () => {
      assert.match(await call("simulate-research-query", { topic: "tides" }), /Report: tides/);
    });

    test("resources and templates", async () => {
      const [listed] = (await client.listResources()).resources;
      assert.ok(listed);
      assert.equal((await client.listResourceTemplates()).resourceTemplates.length, 2);
      for (const uri of [listed.uri, "demo://resource/dynamic/text/7"]) {
        assert.equal((await client.readResource({ uri })).contents[0]?.uri, uri);
      }
    });

    test("prompts and completions", async () => {
      const prompt = await client.getPrompt({ name: "args-prompt", arguments: { city: "Porto" } });
      assert.match(JSON.stringify(prompt.messages), /Porto/);
      const { completion } = await client.complete({
        ref: { type: "ref/prompt", name: "completable-prompt" },
        argument: { name: "department", value: "Eng" },
      });
      assert.deepEqual(completion.values, ["Engineering"]);
    });

    test("subscriptions", async () => {
      const uri = "demo://resource/dynamic/text/1";
      if (era === stateless) await client.listen({ resourceSubscriptions: [uri] });
      else await client.subscribeResource({ uri });
      await call("toggle-subscriber-updates");
      await eventually(() => assert.ok(heard.includes("notifications/resources/updated")));
    });

    // A stateless host has no log but that of its own requests.
    test("logging", { skip: era === stateless }, async () => {
      await client.setLoggingLevel("debug");
      heard.length = 0;
      await call("toggle-simulated-logging");
      await eventually(() => assert.ok(heard.includes("notifications/message")));
    });
  });
}
