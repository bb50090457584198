// Programs that serve HTTP on loopback for as long as a test needs them.

import { spawn } from "node:child_process";
import { once } from "node:events";
import type { Launch } from "./programs.ts";
import { eventually } from "./wait.ts";

export interface Listening extends AsyncDisposable {
  url: string;
}

/** Starts a program, and waits until it prints the URL that it serves. */
export async function listening({ command, args, env }: Launch): Promise<Listening> {
  const child = spawn(command, args, { env: { PATH: process.env["PATH"], ...env } });
  const exited = once(child, "exit");
  let output = "";
  for (const stream of [child.stdout, child.stderr]) {
    stream.setEncoding("utf8").on("data", (text: string) => (output += text));
  }
  async function stop(): Promise<void> {
    child.kill();
    await exited;
  }
  try {
    const url = await eventually(() => {
      const found = /http:\/\/127\.0\.0\.1:\d+\/(?:mcp|sse)/.exec(output);
      if (!found) throw new Error(`${command} has printed no URL: ${output}`);
      return found[0];
    });
    return { url, [Symbol.asyncDispose]: stop };
  } catch (error) {
    await stop();
    throw error;
  }
}
