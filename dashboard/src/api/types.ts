import type { components, operations } from "../../generated/schema";

export type Api = components["schemas"];
export type ActionName = keyof operations;
export type Args<Name extends ActionName> = operations[Name]["requestBody"]["content"]["application/json"];
export type Reply<Name extends ActionName> = operations[Name]["responses"][200]["content"]["application/json"];
