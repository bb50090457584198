// The real Codex CLI reads the config that `install` writes.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { mkdirSync, readFileSync } from "node:fs";
import { test } from "node:test";
import { z } from "zod";
import { memoryServer, nodeProgram } from "./support/programs.ts";
import { Sandbox } from "./support/sandbox.ts";

const listing = z.array(
  z.object({
    name: z.string(),
    enabled: z.boolean(),
    transport: z.object({
      command: z.string(),
      args: z.array(z.string()),
      env_vars: z.array(z.string()),
    }),
  }),
);

await test("Codex lists slimguard after install, and its own server after rollback", () => {
  using sandbox = new Sandbox();
  const program = z.string().parse(process.env["SLIMGUARD"]);
  const env = {
    PATH: process.env["PATH"],
    HOME: sandbox.path(),
    CODEX_HOME: sandbox.path("codex"),
    SLIMGUARD_HOME: sandbox.path("home"),
    HF_HUB_OFFLINE: "1",
  };
  const run = (command: string, ...args: string[]): string =>
    execFileSync(command, args, {
      env,
      cwd: sandbox.path(),
      stdio: "pipe",
      timeout: 60_000,
    }).toString();
  const cli = nodeProgram("codex");
  const codex = (...args: string[]): string => run(cli.command, ...cli.args, "mcp", ...args);
  const list = (): z.infer<typeof listing> => listing.parse(JSON.parse(codex("list", "--json")));

  mkdirSync(env.CODEX_HOME);
  const memory = memoryServer(sandbox.path("memory.jsonl"));
  codex("add", "memory", "--", memory.command, ...memory.args);
  const added = readFileSync(sandbox.path("codex/config.toml"), "utf8");
  const before = `${added}env_vars = ["MEMORY_TOKEN"]\ntools.read_graph.approval_mode = "approve"\n`;
  const file = sandbox.write("codex/config.toml", before);

  run(program, "init", "--user");
  run(program, "install", "--user", "--host", "codex");
  const config = sandbox.path("home/config.yml");
  const args = [
    "start",
    "--config",
    config,
    "--mode",
    "native",
    "--host",
    "codex",
    "--require-trust",
  ];
  const transport = { command: program, args, env_vars: ["MEMORY_TOKEN"] };
  assert.deepEqual(list(), [{ name: "slimguard", enabled: true, transport }]);

  run(program, "rollback", "--user", "--host", "codex");
  assert.equal(readFileSync(file, "utf8"), before);
  assert.deepEqual(
    list().map(({ name }) => name),
    ["memory"],
  );
});
