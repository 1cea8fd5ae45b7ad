export async function main({ repo }: { repo: string }): Promise<{ stage: string; files: string[] }> {
  const command = new Deno.Command("git", { args: ["ls-files"], cwd: repo, stdout: "piped", stderr: "piped" });
  const { success, stdout, stderr } = await command.output();
  const decoder = new TextDecoder();
  if (!success) throw new Error(decoder.decode(stderr));
  return { stage: Deno.env.get("STAGE") ?? "dev", files: decoder.decode(stdout).trim().split("\n") };
}

if (import.meta.main) {
  console.log(await main({ repo: Deno.args[0] }));
}
