// A sender that reads only after it has written all, as many HTTP libraries do.
import { once } from "node:events";
import { connect } from "node:net";

/** Throws if the connection is reset before all `size` bytes are written. */
export async function statusAfterUpload(url, size, headers = {}) {
  const { hostname, port, pathname } = new URL(url);
  const lines = Object.entries({ host: hostname, "content-length": size, ...headers }).map((pair) => pair.join(": "));
  const socket = connect(port, hostname);
  try {
    socket.write(`POST ${pathname} HTTP/1.1\r\n${lines.join("\r\n")}\r\n\r\n`);
    await new Promise((resolve, reject) =>
      socket.on("error", reject).write(Buffer.alloc(size, "x"), (error) => (error ? reject(error) : resolve())),
    );
    const [reply] = await once(socket, "data");
    return Number(String(reply).split(" ")[1]);
  } finally {
    socket.destroy();
  }
}
