// A real Prometheus scrapes the proxy while it works.

import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { test } from "node:test";
import { connectV1 } from "./support/clients.ts";
import { filesystemServer } from "./support/programs.ts";
import { freeAddress, startPrometheus } from "./support/prometheus.ts";
import { callTool } from "./support/proxy.ts";
import { assertRefused, json, type Result, Stored } from "./support/replies.ts";
import { bigText } from "./support/samples.ts";
import { Sandbox } from "./support/sandbox.ts";
import { eventually } from "./support/wait.ts";

const calls = 'slimguard_tool_calls_total{server="files",tool=~".*read_text_file"';
const resultTokens = (stage: string): string =>
  `sum(slimguard_tokens_total{kind="result",stage="${stage}"})`;

/** What each query answers after the calls below. */
const expected: [query: string, value: number][] = [
  ['up{job="slimguard"}', 1],
  [`${calls},outcome="ok"}`, 1],
  [`${calls},outcome="tool_error"}`, 1],
  [`${calls},outcome="rate_limited"}`, 1],
  ['sum(slimguard_rate_limited_total{server="files"})', 1],
  ['slimguard_upstream_restarts_total{server="files"}', 1],
  ['slimguard_upstream_up{server="files"}', 1],
  ["slimguard_store_bytes > bool 0", 1],
  [`${resultTokens("upstream")} > bool 10 * ${resultTokens("delivered")}`, 1],
  ["histogram_quantile(0.5, slimguard_tool_call_duration_seconds_bucket) > bool 0", 1],
  ["histogram_quantile(0.5, slimguard_overhead_seconds_bucket) > bool 0", 1],
];

test("Prometheus sees calls, a refusal, a restart and the saving", async (t) => {
  using sandbox = new Sandbox();
  sandbox.configure(
    { files: sandbox.tracked("files", filesystemServer(sandbox.path())) },
    { rate_limit: { default: "2/h" } },
  );
  const address = await freeAddress();
  await using client = await connectV1(sandbox.proxy("compact", "--metrics", address));
  await using prometheus = await startPrometheus(sandbox, address);

  const read = (path: string): Promise<Result> =>
    callTool(client, "compact", "files", "read_text_file", { path });
  const big = sandbox.write("big.txt", bigText);
  json(await read(big), Stored);
  assert.ok((await read(sandbox.path("absent.txt"))).isError);
  assertRefused(await read(big), "rate_limited", false);
  sandbox.kill("files");

  await t.test("its queries give the right figures", () =>
    eventually(async () => {
      for (const [query, value] of expected) {
        assert.deepEqual({ [query]: await prometheus.query(query) }, { [query]: [value] });
      }
    }),
  );

  await t.test("promtool finds nothing wrong", async () => {
    const input = await (await fetch(`http://${address}/metrics`)).text();
    assert.match(input, /^slimguard_tool_calls_total\{/m);
    const check = spawnSync("promtool", ["check", "metrics"], { input, encoding: "utf8" });
    assert.deepEqual([check.status, check.stdout + check.stderr], [0, ""]);
  });
});
