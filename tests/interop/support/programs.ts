// How to launch the outside programs that `run` installs.

import { dirname, join } from "node:path";

/** A process to start. It is also a valid server entry in a config. */
export interface Launch {
  command: string;
  args: string[];
  env?: Record<string, string>;
}

const suite = join(import.meta.dirname, "..");

export function nodeProgram(name: string, ...args: string[]): Launch {
  return { command: process.execPath, args: [join(suite, "node_modules/.bin", name), ...args] };
}

function nodeServer(name: string, ...args: string[]): Launch {
  return nodeProgram(`mcp-server-${name}`, ...args);
}

/** The project's own fixture server, which a build with `test-support` puts beside slimguard. */
export function fixtureServer(...args: string[]): Launch {
  return { command: join(dirname(process.env["SLIMGUARD"] ?? ""), "fixture-server"), args };
}

export function remoteEverythingServer(type: "http" | "sse"): Launch {
  const { command, args } = nodeServer("everything", type === "sse" ? "sse" : "streamableHttp");
  const preload = join(import.meta.dirname, "loopback.ts");
  const env = { URL_PATH: type === "sse" ? "/sse" : "/mcp" };
  return { command, args: ["--import", preload, ...args], env };
}

function python(environment: "current" | "legacy", ...args: string[]): Launch {
  return { command: join(suite, "../../target/interop", environment, "bin/python"), args };
}

export function filesystemServer(folder: string): Launch {
  return nodeServer("filesystem", folder);
}

export function memoryServer(file: string): Launch {
  return { ...nodeServer("memory"), env: { MEMORY_FILE_PATH: file } };
}

export const everythingServer = nodeServer("everything", "stdio");
export const timeServer = python("current", "-m", "mcp_server_time", "--local-timezone", "UTC");
export const legacyServer = python("legacy", join(suite, "python/legacy_server.py"));

export function pythonClient(server: Launch): Launch {
  return python("current", join(suite, "python/client.py"), JSON.stringify(server));
}
