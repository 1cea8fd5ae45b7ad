import { type ComponentProps, type ReactNode, useId } from "react";
import { Text } from "./Text";

interface Labelled {
  label: string;
  hint?: string;
}

type Control = { id: string; "aria-describedby"?: string };

function Field({ label, hint, children }: Labelled & { children: (control: Control) => ReactNode }): ReactNode {
  const id = useId();
  return (
    <div className="field">
      <label htmlFor={id}>
        <Text>{label}</Text>
      </label>
      {children({ id, "aria-describedby": hint && `${id}-hint` })}
      {hint && (
        <small id={`${id}-hint`}>
          <Text>{hint}</Text>
        </small>
      )}
    </div>
  );
}

export function Input({ label, hint, ...rest }: Labelled & ComponentProps<"input">): ReactNode {
  return (
    <Field label={label} hint={hint}>
      {(control) => <input autoComplete="off" spellCheck={false} {...control} {...rest} />}
    </Field>
  );
}

export function TextArea({ label, hint, ...rest }: Labelled & ComponentProps<"textarea">): ReactNode {
  return (
    <Field label={label} hint={hint}>
      {(control) => <textarea rows={3} autoComplete="off" spellCheck={false} {...control} {...rest} />}
    </Field>
  );
}

export type Option = readonly [value: string, label: string];

export function Select({
  label,
  hint,
  options,
  ...rest
}: Labelled & ComponentProps<"select"> & { options: Option[] }): ReactNode {
  return (
    <Field label={label} hint={hint}>
      {(control) => (
        <select {...control} {...rest}>
          {options.map(([value, text]) => (
            <option key={value} value={value}>
              {text}
            </option>
          ))}
        </select>
      )}
    </Field>
  );
}

export function Checkbox({ label, ...rest }: { label: string } & ComponentProps<"input">): ReactNode {
  return (
    <label className="checkbox">
      <input type="checkbox" {...rest} />
      {label}
    </label>
  );
}

interface ChoiceProps<Value extends string> {
  label: string;
  value: Value;
  options: readonly (readonly [Value, string])[];
  onChange: (value: Value) => void;
}

/** One of a few, side by side. */
export function Choice<Value extends string>({ label, value, options, onChange }: ChoiceProps<Value>): ReactNode {
  return (
    <div className="choice" role="group" aria-label={label}>
      {options.map(([option, text]) => (
        <button key={option} type="button" aria-pressed={option === value} onClick={() => onChange(option)}>
          {text}
        </button>
      ))}
    </div>
  );
}
