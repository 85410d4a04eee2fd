import { once } from "node:events";
import { createServer } from "node:tls";
import { onTestFinished } from "vitest";
import { pems } from "../pki.ts";

/** A TLS server that presents a leaf and these issuers, until the test ends. `names` are the server names asked for. */
export async function tlsSite([leaf, ...issuers], { ip = "127.0.0.1", port = 0, ...options } = {}) {
  const names = [];
  const server = createServer({
    cert: pems(leaf, ...issuers),
    key: leaf.keyPem,
    SNICallback(name, done) {
      names.push(name);
      done(null);
    },
    ...options,
  });
  server.on("secureConnection", (socket) => socket.on("error", () => {}).end());
  await once(server.listen(port, ip), "listening");
  onTestFinished(() => void server.close());
  const bound = server.address().port;
  return {
    names,
    port: bound,
    address: `${ip.includes(":") ? `[${ip}]` : ip}:${bound}`,
    present: (leaf, ...issuers) => server.setSecureContext({ cert: pems(leaf, ...issuers), key: leaf.keyPem }),
    close: () => new Promise((closed) => server.close(closed)),
  };
}
