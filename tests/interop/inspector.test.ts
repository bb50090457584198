// The Inspector's command line as a host, once in each era and over each transport.

import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { test } from "node:test";
import { promisify } from "node:util";
import { listening } from "./support/listening.ts";
import { fixtureServer, nodeProgram } from "./support/programs.ts";
import { Sandbox } from "./support/sandbox.ts";

const requests: [flags: string, expected: RegExp][] = [
  ["tools/list --strict", /"read_result"/],
  ["tools/call --tool-name echo --tool-arg text=hello", /hello/],
  ["resources/read --uri test://template/7/data", /fixture read test:\/\/template\/7\/data/],
  ["prompts/get --prompt-name test_simple_prompt", /fixture got test_simple_prompt/],
];

for (const [transport, era] of [
  ["stdio", "legacy"],
  ["http", "modern"],
] as const) {
  test(`the Inspector over ${transport}, ${era}`, async () => {
    using sandbox = new Sandbox();
    sandbox.configure({ fixture: fixtureServer("--full") });
    await using proxy = transport === "http" ? await listening(sandbox.httpProxy("native")) : null;
    const entry = proxy ? { type: "http", url: proxy.url } : sandbox.proxy("native");
    const config = sandbox.write("host.json", JSON.stringify({ mcpServers: { proxy: entry } }));
    const common = ["--cli", "--config", config, "--server", "proxy", "--protocol-era", era];
    const env = { PATH: process.env["PATH"], HOME: sandbox.path() };

    await Promise.all(
      requests.map(async ([flags, expected]) => {
        const words = [...common, "--method", ...flags.split(" ")];
        const { command, args } = nodeProgram("mcp-inspector", ...words);
        const { stdout } = await promisify(execFile)(command, args, { env });
        assert.match(stdout, expected);
      }),
    );
  });
}
