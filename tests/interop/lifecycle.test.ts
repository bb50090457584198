// Real servers that die, and what outlives a proxy.

import assert from "node:assert/strict";
import { test } from "node:test";
import { z } from "zod";
import { connectV1, connectV2, typescriptClients } from "./support/clients.ts";
import { everythingServer, filesystemServer, legacyServer } from "./support/programs.ts";
import { callTool, pages } from "./support/proxy.ts";
import { assertRefused, json, Stored, text } from "./support/replies.ts";
import { bigText } from "./support/samples.ts";
import { Sandbox } from "./support/sandbox.ts";
import { eventually, isRunning } from "./support/wait.ts";

for (const [sdk, connect] of Object.entries(typescriptClients)) {
  test(`${sdk}: a server killed mid-call costs that call alone`, async () => {
    using sandbox = new Sandbox();
    sandbox.configure({ everything: sandbox.tracked("everything", everythingServer) });
    await using client = await connect(sandbox.proxy("compact"));

    const slowCall = {
      tool_ref: "everything_trigger-long-running-operation",
      arguments: { duration: 30, steps: 300 },
    };
    const seen: number[] = [];
    const result = await client.call("call_tool", slowCall, (progress) => {
      if (seen.push(progress) === 3) sandbox.kill("everything");
    });
    assert.deepEqual(seen.slice(0, 3), [1, 2, 3]);
    assertRefused(result, "upstream_crashed", true);

    const echo = await callTool(client, "compact", "everything", "echo", { message: "again" });
    assert.equal(text(echo), "Echo: again");
  });
}

test("a server that would die on the era probe works with clients of both eras", async () => {
  // A fresh state folder each time, so that no cached era spares the proxy the negotiation.
  for (const connect of Object.values(typescriptClients)) {
    using sandbox = new Sandbox();
    sandbox.configure({ legacy: legacyServer });
    await using client = await connect(sandbox.proxy("compact"));
    const result = await callTool(client, "compact", "legacy", "shout", { text: "still here" });
    assert.deepEqual(result.content, [{ type: "text", text: "STILL HERE" }]);
  }
});

test("a stored result outlives the proxy, and its server does not", async () => {
  using sandbox = new Sandbox();
  const path = sandbox.write("big.txt", bigText);
  sandbox.configure({ files: sandbox.tracked("files", filesystemServer(sandbox.path())) });

  let ref: string;
  {
    await using client = await connectV1(sandbox.proxy("compact"));
    const result = await callTool(client, "compact", "files", "read_text_file", { path });
    ref = json(result, Stored).result_ref;
  }
  const started = sandbox.pids("files");
  await eventually(() => assert.deepEqual(started.filter(isRunning), []));

  const Listing = z.array(z.object({ result_ref: z.string() }));
  const listing = Listing.parse(JSON.parse(sandbox.run("results", "ls", "--json")));
  assert.deepEqual(listing, [{ result_ref: ref }]);
  assert.equal(sandbox.run("results", "show", ref), bigText);

  await using later = await connectV2(sandbox.proxy("native"));
  assert.equal((await Array.fromAsync(pages(later, ref))).join(""), bigText);
  assert.deepEqual(sandbox.pids("files"), started, "reading a result started the server");
});
