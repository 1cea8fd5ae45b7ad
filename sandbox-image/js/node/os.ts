export = {
  EOL: "\n",
  platform: (): string => "linux",
  arch: (): string => "x64",
  type: (): string => "Linux",
  tmpdir: (): string => "/tmp",
  endianness: (): string => "LE",
};
