// A Prometheus server on loopback that scrapes one address.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { createServer } from "node:net";
import { z } from "zod";
import type { Sandbox } from "./sandbox.ts";

export interface Prometheus extends AsyncDisposable {
  /** The present value of each series that a PromQL expression selects. */
  query(expression: string): Promise<number[]>;
}

const Answer = z.object({
  data: z.object({
    result: z.array(z.object({ value: z.tuple([z.number(), z.string()]) })),
  }),
});

/** A loopback address whose port was free a moment ago. */
export async function freeAddress(): Promise<string> {
  await using server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  const address = server.address();
  assert.ok(address !== null && typeof address === "object");
  return `127.0.0.1:${address.port}`;
}

export async function startPrometheus(sandbox: Sandbox, target: string): Promise<Prometheus> {
  const address = await freeAddress();
  const config = {
    global: { scrape_interval: "1s" },
    scrape_configs: [{ job_name: "slimguard", static_configs: [{ targets: [target] }] }],
  };
  const flags = [
    `--config.file=${sandbox.write("prometheus.yml", JSON.stringify(config))}`,
    `--storage.tsdb.path=${sandbox.path("prometheus")}`,
    `--web.listen-address=${address}`,
    "--log.level=error",
  ];
  const child = spawn("prometheus", flags, { stdio: ["ignore", "ignore", "inherit"] });
  await once(child, "spawn");
  const closed = once(child, "close");
  return {
    async query(query) {
      const search = new URLSearchParams({ query }).toString();
      const response = await fetch(`http://${address}/api/v1/query?${search}`);
      const body = await response.text();
      assert.ok(response.ok, body);
      return Answer.parse(JSON.parse(body)).data.result.map(({ value }) => Number(value[1]));
    },
    async [Symbol.asyncDispose]() {
      child.kill();
      await closed;
    },
  };
}
