// The client that the conformance suite runs: a host, the proxy, and a person who logs in when told.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { createInterface } from "node:readline";
import { Client } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { z } from "zod";
import { Sandbox } from "./support/sandbox.ts";

const Call = z.object({ name: z.string(), arguments: z.record(z.string(), z.unknown()) });
const Context = z.object({
  client_id: z.string().optional(),
  client_secret: z.string().optional(),
  toolCalls: z.array(Call).optional(),
});
const Form = z.object({
  requestedSchema: z.object({
    properties: z.record(
      z.string(),
      z.object({ default: z.union([z.string(), z.number(), z.boolean()]).optional() }),
    ),
  }),
});
const Inputs = z.object({
  properties: z.record(z.string(), z.object({ type: z.unknown().optional() })).default({}),
  required: z.array(z.string()).default([]),
});

const mostLogins = 3;
const scenario = process.env["MCP_CONFORMANCE_SCENARIO"] ?? "";
const revision = process.env["MCP_CONFORMANCE_PROTOCOL_VERSION"];
const { toolCalls, ...credentials } = Context.parse(
  JSON.parse(process.env["MCP_CONFORMANCE_CONTEXT"] ?? "{}"),
);

async function connect(sandbox: Sandbox): Promise<Client> {
  const host = new Client(
    { name: "interop", version: "1.0.0" },
    {
      capabilities: { elicitation: { form: {} }, roots: {}, sampling: {} },
      ...(revision === "2026-07-28" && { versionNegotiation: { mode: { pin: revision } } }),
    },
  );
  host.setRequestHandler("elicitation/create", ({ params }) => {
    const fields = Object.entries(Form.parse(params).requestedSchema.properties);
    const answers = fields.map(([name, field]) => [name, field.default ?? true] as const);
    return { action: "accept", content: Object.fromEntries(answers) };
  });
  await host.connect(new StdioClientTransport(sandbox.proxy("native")));
  return host;
}

/** Plays the browser too: the suite's consent page redirects at once. */
async function logIn(sandbox: Sandbox): Promise<boolean> {
  const { command, env } = sandbox.proxy("native");
  const args = ["login", "remote", "--no-browser", "--config", sandbox.path("slimguard.yml")];
  const login = spawn(command, args, { env, stdio: ["ignore", "pipe", "inherit"] });
  const closed = once(login, "close");
  for await (const line of createInterface(login.stdout)) {
    if (!line.startsWith("http")) continue;
    assert.match(new URL(line).hostname, /^(localhost|127\.0\.0\.1)$/);
    // The command may exit before it has answered the redirect.
    await fetch(line).catch(() => undefined);
  }
  await closed;
  return login.exitCode === 0;
}

async function callWithLogins(host: Client, sandbox: Sandbox): Promise<void> {
  for (let logins = 0, successes = 0; successes < 2;) {
    const { tools } = await host.listTools();
    // A server that has never let us in has listed nothing, and is reached by a tool_ref.
    const name = tools.find((tool) => tool.name === "test-tool")?.name ?? "remote_test-tool";
    const reply = JSON.stringify(await host.callTool({ name, arguments: {} }).catch(String));
    console.error(reply);
    if (!reply.includes("login_required")) successes += 1;
    else if ((logins += 1) > mostLogins || !(await logIn(sandbox))) return;
  }
}

async function useEverything(host: Client): Promise<void> {
  const tools = (await host.listTools()).tools.filter(({ name }) => name !== "read_result");
  const calls = tools.map(({ name, inputSchema }) => {
    const { properties, required } = Inputs.parse(inputSchema);
    const samples: Record<string, unknown> = { string: "text", object: tools[0]?.inputSchema };
    const values = required.map(
      (key) => [key, samples[String(properties[key]?.type)] ?? 1] as const,
    );
    return { name, arguments: Object.fromEntries(values) };
  });
  for (const call of toolCalls ?? calls) {
    console.error(JSON.stringify(await host.callTool(call).catch(String)));
  }
  if (scenario !== "http-standard-headers") return;
  for (const { uri } of (await host.listResources()).resources) await host.readResource({ uri });
  for (const { name } of (await host.listPrompts()).prompts) await host.getPrompt({ name });
}

using sandbox = new Sandbox();
// This address is only a name: the suite's authorization server never fetches it.
const oauth = {
  ...credentials,
  client_metadata_url: "https://conformance-test.local/client-metadata.json",
};
sandbox.configure({}, { servers: { remote: { url: process.argv.at(-1), oauth } } });
const host = await connect(sandbox);
try {
  await (scenario.startsWith("auth/") ? callWithLogins(host, sandbox) : useEverything(host));
} finally {
  await host.close();
}
