// The files in grafana/, as far as they can be tried without running Grafana or Docker.

import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { existsSync, readFileSync } from "node:fs";
import { test } from "node:test";
import { parse } from "yaml";
import { z } from "zod";
import { dashboardFile, dashboardText, grafanaFolder } from "./grafana-dashboard.ts";
import { connectV1, connectV2 } from "./support/clients.ts";
import { filesystemServer } from "./support/programs.ts";
import { freeAddress, startPrometheus } from "./support/prometheus.ts";
import { callTool } from "./support/proxy.ts";
import { bigText } from "./support/samples.ts";
import { Sandbox } from "./support/sandbox.ts";
import { eventually } from "./support/wait.ts";

const Panel = z.object({
  title: z.string(),
  targets: z.array(z.object({ expr: z.string() })).default([]),
});
const Service = z.object({ network_mode: z.literal("host"), volumes: z.array(z.string()) });
const Compose = z.object({
  services: z.strictObject({
    prometheus: Service.extend({ command: z.array(z.string()) }),
    grafana: Service.extend({ environment: z.record(z.string(), z.string()) }),
  }),
});

function run(command: string, ...args: string[]): string {
  const ran = spawnSync(command, args, { cwd: grafanaFolder, encoding: "utf8" });
  assert.ifError(ran.error);
  assert.equal(ran.status, 0, ran.stdout + ran.stderr);
  return ran.stdout;
}

/** The dashboard's queries, with its variables filled in as Grafana would. */
function queries(): [title: string, query: string][] {
  const saved: unknown = JSON.parse(readFileSync(dashboardFile, "utf8"));
  const { panels } = z.object({ panels: z.array(Panel) }).parse(saved);
  return panels.flatMap(({ title, targets }) =>
    targets.map(({ expr }): [string, string] => [
      title,
      expr.replaceAll("$server", ".*").replaceAll(/\$__(rate_interval|range)/g, "1m"),
    ]),
  );
}

test("the dashboard is what Grafana's own builders make", () => {
  const saved = readFileSync(dashboardFile, "utf8");
  assert.equal(saved, dashboardText(), "run `node tests/interop/grafana-dashboard.ts`");
});

test("every query of the dashboard has data from two proxies", async () => {
  using sandbox = new Sandbox();
  const address = await freeAddress();
  sandbox.configure(
    { files: filesystemServer(sandbox.path()) },
    { rate_limit: { default: "2/h" }, metrics: { listen: address } },
  );
  await using first = await connectV1(sandbox.proxy("compact"));
  await using second = await connectV2(sandbox.proxy("native"));
  await using prometheus = await startPrometheus(sandbox, address);
  const big = { path: sandbox.write("big.txt", bigText) };
  const all = queries();
  assert.ok(all.length > 0);

  // A rate needs calls between two scrapes, so they go on until every query has its answer.
  await eventually(async () => {
    await callTool(first, "compact", "files", "read_text_file", big);
    await callTool(second, "native", "files", "read_text_file", big);
    const succeeded = await prometheus.query('sum(slimguard_tool_calls_total{outcome="ok"})');
    assert.deepEqual(succeeded, [4], "each proxy lets two calls through");
    for (const [title, query] of all) {
      const values = await prometheus.query(query);
      assert.ok(values.length > 0 && values.every(Number.isFinite), `${title}: ${query}`);
    }
  });
});

test("the scrape config and the alert rules pass promtool", () => {
  assert.match(run("promtool", "check", "config", "prometheus/prometheus.yml"), /rules found/);
  assert.match(run("promtool", "test", "rules", "prometheus/alerts.test.yml"), /SUCCESS/);
});

test("the Compose file is valid, mounts what exists and listens on loopback", () => {
  run("docker-compose", "--file", "compose.yml", "config", "--quiet");
  const file = readFileSync(`${grafanaFolder}/compose.yml`, "utf8");
  const { prometheus, grafana } = Compose.parse(parse(file)).services;
  assert.ok(prometheus.command.includes("--web.listen-address=127.0.0.1:9090"));
  assert.equal(grafana.environment["GF_SERVER_HTTP_ADDR"], "127.0.0.1");
  for (const mount of [...prometheus.volumes, ...grafana.volumes]) {
    if (mount.startsWith("."))
      assert.ok(existsSync(`${grafanaFolder}/${mount.split(":")[0]}`), mount);
  }
});
