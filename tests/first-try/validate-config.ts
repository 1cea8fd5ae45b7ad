import { z } from "zod";
import YAML from "yaml";

enum Level {
  Debug = "debug",
  Info = "info",
}

const Config = z.object({
  name: z.string().min(1),
  port: z.coerce.number().int().max(65535).default(8080),
  level: z.nativeEnum(Level).default(Level.Info),
});

export type Config = z.infer<typeof Config>;

export function validateConfig({ text }: { text: string }) {
  const parsed = Config.safeParse(YAML.parse(text));
  return parsed.success
    ? { ok: true, config: parsed.data }
    : { ok: false, fields: parsed.error.issues.map((i) => i.path.join(".")) };
}
