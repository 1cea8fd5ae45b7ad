import type { Api } from "../../api/types";

export interface ToolProps {
  tool: Api["ToolSource"];
}

/** The capabilities that it declares, and those that its code shows it needs. */
export const grantsOf = (tool: Api["ToolSource"]): string[] => [
  ...(tool.capabilities ?? []),
  ...(tool.pins.inferred ?? []),
];
