// Lets the conformance suite start on Node 20. It imports fs.globSync, which came with Node 22, and calls it only to
// grade SDKs. Given to `node --import`, this file becomes the suite's `fs`, and the hook that makes it so.
import { register } from "node:module";
import { isMainThread } from "node:worker_threads";

export * from "node:fs";

export function globSync() {
  throw new Error("The conformance suite now calls fs.globSync, so it needs Node 22.");
}

export function resolve(specifier, context, next) {
  const isFromSuite = context.parentURL?.includes("/@modelcontextprotocol/conformance/dist/");
  return next(specifier === "fs" && isFromSuite ? import.meta.url : specifier, context);
}

// Hooks run on a thread of their own, which loads this file again.
if (isMainThread) register(import.meta.url);
