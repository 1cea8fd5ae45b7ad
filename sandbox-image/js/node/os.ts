import { arch } from "./internal/processor.ts";

export = {
  EOL: "\n",
  platform: (): string => "linux",
  arch: (): string => arch,
  type: (): string => "Linux",
  tmpdir: (): string => "/tmp",
  endianness: (): string => "LE",
};
