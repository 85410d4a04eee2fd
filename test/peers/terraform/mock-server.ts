import { once } from "node:events";
import { text } from "node:stream/consumers";
import { onTestFinished } from "vitest";

/**
 * Serves JSON on loopback until the test ends, and gives the port.
 * A route is [pattern of "METHOD /path", handler]; a handler that returns nothing answers 404.
 */
export async function serveRoutes(server, routes) {
  server.on("request", async (request, response) => {
    const [path, search] = request.url.split("?");
    const query = new URLSearchParams(search);
    const line = `${request.method} ${path}`;
    const body = await text(request);
    const [pattern, handler] = routes.find(([each]) => each.test(line)) ?? [];
    const answer = await handler?.({ path, query, ...line.match(pattern).groups, json: () => JSON.parse(body) });
    response.writeHead(answer ? 200 : 404, { "content-type": "application/json" });
    response.end(JSON.stringify(answer ?? { error: { code: 404, message: `not found: ${line}` } }));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => server.close().closeAllConnections());
  return server.address().port;
}
