// Search with the real embedding model, which `slimguard index` downloads from Hugging Face.

import assert from "node:assert/strict";
import { cpSync, readdirSync, readFileSync, statSync, truncateSync } from "node:fs";
import { join } from "node:path";
import { before, test } from "node:test";
import { z } from "zod";
import { connectV2 } from "./support/clients.ts";
import { filesystemServer, timeServer } from "./support/programs.ts";
import { callTool } from "./support/proxy.ts";
import { Found, json, Stored, text } from "./support/replies.ts";
import { Sandbox } from "./support/sandbox.ts";

const cache = join(import.meta.dirname, "../../target/interop/models");
const model = "sentence-transformers--all-MiniLM-L6-v2";

/** The tools that answer it do not use its words. */
const paraphrase = { query: "what o'clock is it for Nairobi?", server: /^time_/ };

const Search = Found.extend({ semantic: z.boolean() });
const Benchmark = z.object({
  semantic: z.boolean(),
  first: z.number(),
  top_ten: z.number(),
  token_saving: z.number(),
});

function configured(index: object): Sandbox {
  const sandbox = new Sandbox();
  sandbox.configure({ files: filesystemServer(sandbox.path()), time: timeServer }, { index });
  return sandbox;
}

async function find(sandbox: Sandbox, query: string): Promise<z.infer<typeof Search>> {
  return Search.parse(JSON.parse(await sandbox.runConfigured("find", query, "--json")));
}

async function assertFindsByMeaning(sandbox: Sandbox): Promise<void> {
  const { semantic, matches } = await find(sandbox, paraphrase.query);
  assert.ok(semantic);
  assert.match(matches[0]?.tool_ref ?? "", paraphrase.server);
}

before(async () => {
  using sandbox = configured({ cache_dir: cache });
  await sandbox.runConfigured("index");
});

test("two downloads at once leave one whole model", async () => {
  using sandbox = configured({ cache_dir: "fresh" });
  await Promise.all([sandbox.runConfigured("index"), sandbox.runConfigured("index")]);
  const folder = sandbox.path("fresh", model);
  const files = readdirSync(folder).filter((name) => !name.startsWith("."));
  assert.deepEqual(files.toSorted(), ["model.onnx", "tokenizer.json"]);
  for (const file of files) {
    assert.ok(readFileSync(join(folder, file)).equals(readFileSync(join(cache, model, file))));
  }
  await assertFindsByMeaning(sandbox);
});

test("a host's first search after index is by meaning, whatever the query", async () => {
  using sandbox = configured({ cache_dir: cache });
  await sandbox.runConfigured("index");
  await using client = await connectV2(sandbox.proxy("compact"));
  const first = async (query: string): Promise<string> =>
    json(await client.call("find_tool", { query }), Found).matches[0]?.tool_ref ?? "";

  assert.match(await first(paraphrase.query), paraphrase.server);
  assert.equal(await first("move_file"), "files_move_file");
  // A lone word of many pieces is what rten-text's tokenizer panics on, unless it is padded.
  assert.match(await first("clockwatcher"), paraphrase.server);
  const odd = ["zxqv", "東京は今何時ですか", "한국어", "🚚", "\u0000?", "z".repeat(100_000)];
  for (const query of odd) await first(query);
  assert.match(await first(paraphrase.query), paraphrase.server);
  assert.match(await first(`current time ${"please ".repeat(100_000)}`), paraphrase.server);
});

test("read_result answers a question in other words than the result's", async () => {
  using sandbox = configured({ cache_dir: cache });
  const sections = Array.from(
    { length: 150 },
    (_, bay) =>
      `## Bay ${bay}\n\nPallets in bay ${bay} are counted on day ${bay % 28} of each month. ` +
      `Shelf ${bay * 7} holds cartons, tape and labels, and is restocked from aisle ${bay % 9}.\n`,
  );
  const answer = "Employees may bring their dogs and cats to the office on Fridays.";
  const handbook = sections.toSpliced(97, 0, `## Companions\n\n${answer}\n`).join("\n");
  const path = sandbox.write("handbook.md", handbook);
  await using client = await connectV2(sandbox.proxy("compact"));
  const stored = json(
    await callTool(client, "compact", "files", "read_text_file", { path }),
    Stored,
  );
  const question = { result_ref: stored.result_ref, query: "are pets allowed at work?" };
  assert.ok(text(await client.call("read_result", question), 1).includes(answer));
});

test("benchmark has the right tool in the top ten for 85% and saves 60% of tokens", async () => {
  const [hybrid, lexical] = await Promise.all(
    [true, false].map(async (semantic) => {
      using sandbox = configured({ cache_dir: cache, semantic });
      return Benchmark.parse(JSON.parse(await sandbox.runConfigured("benchmark", "--json")));
    }),
  );
  assert.ok(hybrid?.semantic && lexical?.semantic === false);
  assert.ok(hybrid.top_ten >= 0.85 && hybrid.token_saving >= 0.6, JSON.stringify(hybrid));
  assert.ok(hybrid.first > lexical.first, JSON.stringify({ hybrid, lexical }));
});

test("model_name takes a folder", async () => {
  using sandbox = configured({ model_name: "./own" });
  cpSync(join(cache, model), sandbox.path("own"), { recursive: true });
  await assertFindsByMeaning(sandbox);
});

test("half a model leaves search by words, and index mends it", async () => {
  using sandbox = configured({ cache_dir: "copy" });
  cpSync(join(cache, model), sandbox.path("copy", model), { recursive: true });
  await assertFindsByMeaning(sandbox);

  const file = sandbox.path("copy", model, "model.onnx");
  truncateSync(file, Math.floor(statSync(file).size / 2));
  const { semantic, matches } = await find(sandbox, "move or rename a file");
  assert.deepEqual([semantic, matches[0]?.tool_ref], [false, "files_move_file"]);

  await sandbox.runConfigured("index");
  await assertFindsByMeaning(sandbox);
});
