// The official conformance suite's client and OAuth scenarios, against the proxy's upstream side.

import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { test } from "node:test";
import { required } from "./support/conformance.ts";

for (const revision of ["2025-11-25", "2026-07-28"]) {
  for (const scenario of required("client", revision)) {
    test(`${revision}: ${scenario}`, () => {
      const flags = ["--scenario", scenario, "--spec-version", revision];
      const client = ["--command", "node conformance-client.ts"];
      const args = ["node_modules/.bin/conformance", "client", ...client, ...flags];
      const run = spawnSync(process.execPath, args, { cwd: import.meta.dirname, encoding: "utf8" });
      const report = run.stdout + run.stderr;
      if (scenario === "http-custom-headers") {
        // One check sends null for a boolean, which the proxy refuses as against the tool's schema.
        assert.match(report, /Passed: 17\/18, 1 failed, 0 warnings/);
        assert.match(report, /sep-2243-client-omit-null was never emitted/);
        return;
      }
      assert.equal(run.status, 0, report);
      assert.match(report, /Passed: [1-9]\d*\/\d+, 0 failed, 0 warnings/);
    });
  }
}
