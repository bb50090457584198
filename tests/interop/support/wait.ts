// Waiting for what another process does in its own time.

import { setTimeout as sleep } from "node:timers/promises";

const patienceMs = 30_000;

/** Repeats a check until it stops throwing; after too long, throws its last error. */
export async function eventually<T>(check: () => T | Promise<T>): Promise<T> {
  const deadline = performance.now() + patienceMs;
  for (;;) {
    try {
      return await check();
    } catch (error) {
      if (performance.now() > deadline) throw error;
      await sleep(50);
    }
  }
}

export function isRunning(pid: number): boolean {
  try {
    return process.kill(pid, 0);
  } catch {
    return false;
  }
}
