// A forward proxy that alone knows where the made-up hosts under .test are, so a request that passes it by gets nowhere.
import { once } from "node:events";
import http from "node:http";
import { connect } from "node:net";
import { TLSSocket } from "node:tls";
import { authority, issue } from "../pki.ts";

/**
 * `routes` maps a host name to `{ port, tls }` on loopback; any other host is refused. With `tls` ("http/1.1" or "h2")
 * the proxy speaks TLS in place of a plain server, with a certificate from `ca`. `seen` lists the targets asked for, and
 * with `password` set the proxy wants `user:PASSWORD`. With `isHung`, no CONNECT is answered.
 */
export async function fakeProxy(routes) {
  const ca = authority("Proxy test CA");
  const { pem: cert, keyPem: key } = issue("proxied", ca, { names: Object.keys(routes) });
  const proxy = { seen: [], password: undefined, isHung: false, ca, routes };
  const sockets = new Set();
  const tracked = (socket) => {
    sockets.add(socket);
    return socket.on("error", () => socket.destroy());
  };

  function admit({ headers }, { host, hostname }) {
    proxy.seen.push(host);
    const expected = `Basic ${btoa(`user:${proxy.password}`)}`;
    if (proxy.password && headers["proxy-authorization"] !== expected) return { status: 407 };
    return routes[hostname] ?? { status: 403 };
  }

  const server = http.createServer((request, response) => {
    const target = new URL(request.url);
    const { status, port } = admit(request, target);
    if (status) return response.writeHead(status).end();
    const { method, headers } = request;
    const settings = { host: "127.0.0.1", port, method, headers, path: target.pathname + target.search };
    const forwarded = http.request(settings, (reply) =>
      reply.pipe(response.writeHead(reply.statusCode, reply.headers)),
    );
    request.pipe(forwarded.on("error", () => response.destroy()));
  });
  server.on("connection", tracked).on("connect", (request, socket) => {
    const { status, port, tls } = admit(request, new URL(`tunnel://${request.url}`));
    if (proxy.isHung) return;
    if (status) return socket.end(`HTTP/1.1 ${status} Refused\r\n\r\n`);
    socket.write("HTTP/1.1 200 OK\r\n\r\n");
    const client = tls ? tracked(new TLSSocket(socket, { isServer: true, cert, key, ALPNProtocols: [tls] })) : socket;
    client.pipe(tracked(connect(port, "127.0.0.1"))).pipe(client);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");

  function stop() {
    server.close();
    for (const socket of sockets) socket.destroy();
  }
  return Object.assign(proxy, { url: `http://127.0.0.1:${server.address().port}`, stop });
}

/** The port in a test server's address. */
export const portIn = (address) => Number(address.split(":").at(-1));
