// A scratch folder with a config and a state folder of its own, and the commands that use them.

import assert from "node:assert/strict";
import { execFile, execFileSync } from "node:child_process";
import { mkdtempDisposableSync, readFileSync, realpathSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";
import type { Launch } from "./programs.ts";

export const modes = ["native", "compact"] as const;
export type Mode = (typeof modes)[number];

export interface Remote {
  url: string;
  type?: "http" | "sse";
}

export class Sandbox implements Disposable {
  readonly #folder = mkdtempDisposableSync(join(realpathSync(tmpdir()), "slimguard-interop-"));

  path(...parts: string[]): string {
    return join(this.#folder.path, ...parts);
  }

  write(name: string, text: string): string {
    writeFileSync(this.path(name), text);
    return this.path(name);
  }

  /** Writes the config that `proxy` uses. JSON is YAML, so it needs no other writer. */
  configure(servers: Record<string, Launch | Remote>, settings: object = {}): void {
    const config = { version: 2, servers, index: { semantic: false }, ...settings };
    this.write("slimguard.yml", JSON.stringify(config, null, 2));
  }

  proxy(mode: Mode, ...flags: string[]): Launch {
    const config = this.path("slimguard.yml");
    return this.#slimguard("start", "--config", config, "--mode", mode, ...flags);
  }

  /** A proxy that serves HTTP on a free loopback port, and wants no token. */
  httpProxy(mode: Mode): Launch {
    return this.proxy(mode, "--http", "127.0.0.1:0", "--no-auth");
  }

  /** Runs a slimguard command to its end and returns what it printed. */
  run(...words: string[]): string {
    const { command, args, env } = this.#slimguard(...words);
    return execFileSync(command, args, { env, encoding: "utf8", timeout: 60_000 });
  }

  /** The same with this config, and with our environment, which a download may need. */
  async runConfigured(...words: string[]): Promise<string> {
    const { command, args, env } = this.#slimguard(
      ...words,
      "--config",
      this.path("slimguard.yml"),
    );
    const { stdout } = await promisify(execFile)(command, args, {
      env: { ...process.env, ...env },
    });
    return stdout;
  }

  /** Makes a server note its process id at each start, for `pids` and `kill`. */
  tracked(name: string, server: Launch): Launch {
    const script = this.write("track.sh", 'echo $$ >> "$1"; shift; exec "$@"\n');
    const args = [script, this.path(`${name}.pids`), server.command, ...server.args];
    return { ...server, command: "sh", args };
  }

  /** The processes of a tracked server, oldest first. */
  pids(name: string): number[] {
    return readFileSync(this.path(`${name}.pids`), "utf8")
      .trim()
      .split("\n")
      .map(Number);
  }

  /** Kills the newest process of a tracked server and returns its id. */
  kill(name: string): number {
    const pid = this.pids(name).at(-1);
    assert.ok(pid, `${name} has never started`);
    process.kill(pid, "SIGKILL");
    return pid;
  }

  [Symbol.dispose](): void {
    this.#folder.remove();
  }

  #slimguard(...args: string[]): Launch {
    const command = process.env["SLIMGUARD"];
    assert.ok(command, "SLIMGUARD is not set: start the tests with tests/interop/run");
    return { command, args, env: { SLIMGUARD_HOME: this.path("home") } };
  }
}
