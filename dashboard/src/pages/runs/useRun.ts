import type { UseQueryResult } from "@tanstack/react-query";
import { useRead } from "../../api/queries";
import type { Api } from "../../api/types";

/** The default suits a model's context. A person can take far more. */
export const MAX_PART_BYTES = 4 << 20;

export const useRun = (id: string): UseQueryResult<Api["RunDetail"]> =>
  useRead("get_run", { id, max_bytes: MAX_PART_BYTES });
