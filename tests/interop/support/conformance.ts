// What the official conformance suite requires.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";

/** The scenarios that one side must pass for a revision. */
export function required(side: "client" | "server", revision: string): string[] {
  const suite = join(import.meta.dirname, "../node_modules/@modelcontextprotocol/conformance");
  const text = readFileSync(join(suite, "requirements", `${revision}.yaml`), "utf8");
  const names = new RegExp(`^${side}:\\n((?: +- .+\\n)+)`, "m").exec(text)?.[1]?.match(/\w\S+/g);
  assert.ok(names, `${revision} requires no ${side} scenario`);
  return names;
}
