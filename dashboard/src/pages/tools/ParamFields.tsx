// A control for each property of a JSON Schema. The server validates; this only saves typing JSON.
import type { ReactNode } from "react";
import { Input, type Option, Select, TextArea } from "../../ui/Field";
import type { ReadField } from "../../ui/Form";
import { parseJson } from "../../ui/format";
import { revealAsString } from "../../ui/Text";

export interface Param {
  name: string;
  type: string;
  isRequired: boolean;
  hint: string;
  choices?: unknown[];
  initial?: unknown;
}

/** A schema is an agent's word, so no part of it is taken to have the right shape. */
const asObject = (value: unknown): Record<string, unknown> =>
  typeof value === "object" && value !== null ? { ...value } : {};

export function paramsOf(schema: unknown): Param[] {
  const { properties, required } = asObject(schema);
  return Object.entries(asObject(properties)).map(([name, property]) => {
    const { type, description, enum: choices, default: initial } = asObject(property);
    const isRequired = Array.isArray(required) && required.includes(name);
    const typeName = typeof type === "string" ? type : choices ? "choice" : "JSON";
    const hint = `${isRequired ? "Required" : "Optional"} ${typeName}. ${typeof description === "string" ? description : ""}`;
    return {
      name,
      type: typeName,
      isRequired,
      hint,
      initial,
      choices: Array.isArray(choices) ? choices : type === "boolean" ? [true, false] : undefined,
    };
  });
}

const holdsPlainText = ({ type, choices }: Param): boolean => type === "string" && !choices;

/** A param called "elements" or "submit" would otherwise shadow that member of the form. */
const controlName = ({ name }: Param): string => `param:${name}`;

/** Empty optional controls are left out. */
export function readParams(params: Param[], field: ReadField): Record<string, unknown> {
  return Object.fromEntries(
    params.flatMap((param) => {
      const text = field(controlName(param));
      if (text === "" && !param.isRequired) return [];
      return [[param.name, holdsPlainText(param) ? text : parseJson(param.name, text)]];
    }),
  );
}

export function ParamField({ param }: { param: Param }): ReactNode {
  const { type, choices, initial } = param;
  const isText = holdsPlainText(param);
  const defaultValue = isText && typeof initial === "string" ? initial : JSON.stringify(initial);
  const control = {
    name: controlName(param),
    label: param.name,
    hint: param.hint,
    required: param.isRequired && !isText,
    defaultValue,
  };
  if (choices) {
    const options = choices.map((choice): Option => [
      JSON.stringify(choice),
      revealAsString(typeof choice === "string" ? choice : JSON.stringify(choice)),
    ]);
    return <Select {...control} options={[["", "Not set"], ...options]} />;
  }
  if (type === "number" || type === "integer") {
    return <Input {...control} type="number" step={type === "integer" ? 1 : "any"} />;
  }
  return isText ? <TextArea {...control} rows={1} /> : <TextArea {...control} className="mono" placeholder="JSON" />;
}
