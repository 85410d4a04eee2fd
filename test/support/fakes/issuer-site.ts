// A CA's web server, as a certificate's AIA address names it.
import { once } from "node:events";
import { createServer } from "node:http";
import { onTestFinished } from "vitest";

/** `replies` maps a path to its bytes, or to a handler. Any other path is 404. It stops when the test ends. */
export async function issuerSite(ip = "127.0.0.1") {
  const replies = {};
  const requests = [];
  const server = createServer((request, response) => {
    requests.push(request);
    const reply = replies[request.url];
    if (typeof reply === "function") reply(response);
    else response.writeHead(reply ? 200 : 404).end(reply);
  });
  await once(server.listen(0, ip), "listening");
  onTestFinished(() => {
    server.closeAllConnections();
    server.close();
  });
  const { port } = server.address();
  return {
    port,
    replies,
    requests,
    url: (path) => `http://${ip.includes(":") ? `[${ip}]` : ip}:${port}${path}`,
    paths: () => requests.map(({ url }) => url),
  };
}

export const redirectTo = (location) => (response) => response.writeHead(302, { location }).end();
