import { useSyncExternalStore } from "react";
import { stored } from "./stored";

type Theme = "light" | "dark";

const choice = stored("architect.theme");
const systemIsDark = matchMedia("(prefers-color-scheme: dark)");

const systemTheme = (): Theme => (systemIsDark.matches ? "dark" : "light");
const currentTheme = (): Theme => (choice.get() as Theme | null) ?? systemTheme();

function subscribe(listener: () => void): () => void {
  const unsubscribe = choice.subscribe(listener);
  systemIsDark.addEventListener("change", listener);
  return () => {
    unsubscribe();
    systemIsDark.removeEventListener("change", listener);
  };
}

function applyTheme(): void {
  document.documentElement.dataset.theme = currentTheme();
}

applyTheme();
subscribe(applyTheme);

export const useTheme = (): Theme => useSyncExternalStore(subscribe, currentTheme);

/** Choosing what the system has goes back to following the system. */
export const chooseTheme = (theme: Theme): void => choice.set(theme === systemTheme() ? null : theme);
