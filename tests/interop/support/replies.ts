// The shapes of replies, checked as they are read. Unknown fields stay, so comparisons see them.

import assert from "node:assert/strict";
import { z } from "zod";

export const Result = z.looseObject({
  content: z.array(z.looseObject({ type: z.string(), text: z.string().optional() })),
  structuredContent: z.unknown().optional(),
  isError: z.boolean().optional(),
});
export type Result = z.infer<typeof Result>;

export const ToolList = z.object({
  tools: z.array(z.looseObject({ name: z.string(), inputSchema: z.looseObject({}) })),
});
export type Tool = z.infer<typeof ToolList>["tools"][number];

export const Found = z.object({
  matches: z.array(z.object({ tool_ref: z.string(), input_schema: z.looseObject({}) })),
});
export const Stored = z.object({ result_ref: z.string(), kind: z.string(), tokens: z.number() });
export const Page = z.object({ next_cursor: z.string().nullish(), done: z.boolean() });

const Refusal = z.object({
  error: z.string(),
  message: z.string(),
  hint: z.string(),
  upstream_invoked: z.boolean(),
});

function blockText(result: Result, index: number): string {
  const found = result.content.at(index)?.text;
  assert.ok(found !== undefined, `block ${index} is not text: ${JSON.stringify(result)}`);
  return found;
}

/** The text of one block of a successful result. */
export function text(result: Result, index = 0): string {
  assert.ok(!result.isError, `the call failed: ${JSON.stringify(result)}`);
  return blockText(result, index);
}

/** The JSON in the first block of a successful result. */
export function json<T>(result: Result, shape: z.ZodType<T>): T {
  return shape.parse(JSON.parse(text(result)));
}

export function assertRefused(result: Result, error: string, upstreamInvoked: boolean): void {
  assert.ok(result.isError, `the call succeeded: ${JSON.stringify(result)}`);
  const refusal = Refusal.parse(JSON.parse(blockText(result, 0)));
  assert.deepEqual([refusal.error, refusal.upstream_invoked], [error, upstreamInvoked]);
}
