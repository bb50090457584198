// The official conformance suite's server scenarios, through the proxy to the fixture server.

import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { globSync, readFileSync } from "node:fs";
import { test } from "node:test";
import { z } from "zod";
import { required } from "./support/conformance.ts";
import { listening } from "./support/listening.ts";
import { fixtureServer, nodeProgram } from "./support/programs.ts";
import { Sandbox } from "./support/sandbox.ts";

const Checks = z.array(
  z.object({ id: z.string(), status: z.string(), errorMessage: z.string().optional() }),
);

for (const revision of ["2025-11-25", "2026-07-28"]) {
  test(`every server scenario that ${revision} requires passes`, async (context) => {
    using sandbox = new Sandbox();
    sandbox.configure({ fixture: fixtureServer("--full", "--era", "both") });
    await using proxy = await listening(sandbox.httpProxy("native"));
    const flags = ["--url", proxy.url, "--requirements", revision, "-o", sandbox.path("out")];
    const { command, args } = nodeProgram("conformance", "server", ...flags);
    const run = spawnSync(command, args, { cwd: sandbox.path(), encoding: "utf8" });

    for (const scenario of required("server", revision)) {
      await context.test(scenario, () => {
        const [file] = globSync(sandbox.path("out", `server-${scenario}-2*`, "checks.json"));
        assert.ok(file, `it did not run: ${run.stderr}`);
        const checks = Checks.parse(JSON.parse(readFileSync(file, "utf8")));
        const faults = checks.filter(({ status }) => ["FAILURE", "WARNING"].includes(status));
        assert.deepEqual(faults, []);
        assert.ok(checks.some(({ status }) => status === "SUCCESS"));
      });
    }
    assert.equal(run.status, 0, run.stdout.slice(-4000));
  });
}
