// Controls that carry out an action. None is shown to a role that cannot.
import * as Dialog from "@radix-ui/react-dialog";
import { type ReactNode, useState } from "react";
import { useAction } from "../api/queries";
import { roleFor, useActor, useCan } from "../api/roles";
import type { ActionName, Args, Reply } from "../api/types";
import { Button, type ButtonProps } from "./Button";
import { ActionForm, type ActionFormProps } from "./Form";
import { Notice } from "./Notice";
import { revealAsString, Text } from "./Text";
import { toast, toastError } from "./Toast";

export function announce(reply: object | string): void {
  if (typeof reply === "object" && "message" in reply)
    toast(String(reply.message), "status" in reply && reply.status !== "active" ? "warn" : "good");
}

/** Stands where a control is missing. `doing` starts the sentence. */
export function RoleNeeded({ doing, action }: { doing: string; action: ActionName }): ReactNode {
  const actor = useActor();
  return (
    actor && (
      <Notice tone="neutral">
        {doing} takes the {roleFor(action)} role. Yours is {actor.role}.
      </Notice>
    )
  );
}

interface ActionButtonProps<Name extends ActionName> extends ButtonProps {
  action: Name;
  args: Args<Name>;
  onDone?: (reply: Reply<Name>) => void;
}

export function ActionButton<Name extends ActionName>({
  action,
  args,
  onDone = announce,
  ...button
}: ActionButtonProps<Name>): ReactNode {
  const mutation = useAction(action, onDone);
  if (!useCan()(action)) return null;
  return (
    <Button isBusy={mutation.isPending} onClick={() => mutation.mutate(args, { onError: toastError })} {...button} />
  );
}

interface ActionDialogProps<Name extends ActionName> extends ActionFormProps<Name> {
  trigger: ButtonProps;
  title: string;
  description: string;
}

export function ActionDialog<Name extends ActionName>({
  trigger,
  title,
  description,
  onDone = announce,
  ...form
}: ActionDialogProps<Name>): ReactNode {
  const [isOpen, setOpen] = useState(false);
  if (!useCan()(form.action)) return null;

  function finish(reply: Reply<Name>): void {
    setOpen(false);
    onDone(reply);
  }

  return (
    <Dialog.Root open={isOpen} onOpenChange={setOpen}>
      <Dialog.Trigger asChild>
        <Button {...trigger} />
      </Dialog.Trigger>
      <Dialog.Portal>
        <Dialog.Overlay className="overlay">
          <Dialog.Content className="dialog stack">
            <Dialog.Title>
              <Text>{title}</Text>
            </Dialog.Title>
            <Dialog.Description className="muted">{description}</Dialog.Description>
            <ActionForm
              {...form}
              onDone={finish}
              cancel={
                <Dialog.Close asChild>
                  <Button>Cancel</Button>
                </Dialog.Close>
              }
            />
          </Dialog.Content>
        </Dialog.Overlay>
      </Dialog.Portal>
    </Dialog.Root>
  );
}

interface RemoveDialogProps<Name extends ActionName> {
  action: Name;
  args: Args<Name>;
  verb?: string;
  /** Follows the verb. */
  what: string;
  consequence: string;
  onRemoved?: () => void;
}

export function RemoveDialog<Name extends ActionName>({
  action,
  args,
  verb = "Delete",
  what,
  consequence,
  onRemoved,
}: RemoveDialogProps<Name>): ReactNode {
  return (
    <ActionDialog
      action={action}
      args={() => args}
      trigger={{ children: verb, "aria-label": `${verb} ${revealAsString(what)}` }}
      title={`${verb} ${what}?`}
      description={consequence}
      submit={{ look: "danger", children: verb }}
      onDone={(reply) => {
        announce(reply);
        onRemoved?.();
      }}
    />
  );
}
