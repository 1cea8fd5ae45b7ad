import type { Api } from "./types";

export const isUnfinished = ({ status }: Api["RunSummary"]): boolean => status === "queued" || status === "running";
