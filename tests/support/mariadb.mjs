// A real MariaDB server, from the system's packages. It stops with its `owner`.
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { serverFolder, serverUser, startServer } from "./servers.mjs";
import { freePort, outputOf } from "./system.mjs";

/** It has the database `shop`, and the user `clerk`, who may do anything. */
export async function startMariaDb(owner, password) {
  const [folder, port] = [await serverFolder(owner), await freePort()];
  const [setUp, socket] = [join(folder, "set-up.sql"), join(folder, "socket")];
  const common = ["--no-defaults", `--datadir=${folder}/db`, "--innodb-log-file-size=4M", "--skip-name-resolve"];
  const options = { ...serverUser, cwd: folder };
  await outputOf("mariadb-install-db", [...common, "--skip-test-db"], options);
  await writeFile(
    setUp,
    `CREATE DATABASE shop CHARACTER SET utf8mb4;
     GRANT ALL ON *.* TO clerk@'127.0.0.1' IDENTIFIED BY '${password}';\n`,
  );
  const args = [...common, "--bind-address=127.0.0.1", `--port=${port}`, `--socket=${socket}`, `--init-file=${setUp}`];
  await startServer(owner, "mariadbd", args, /ready for connections/, { ...options, signal: "SIGKILL" });

  const query = async (sql) => {
    const login = ["--no-defaults", "--protocol=tcp", "-h127.0.0.1", `-P${port}`, "-uclerk", `-p${password}`];
    return await outputOf("mariadb", [...login, "-BN", "shop"], { input: sql });
  };
  return { folder, socket, url: `mysql://clerk:${password}@127.0.0.1:${port}/shop`, query };
}
