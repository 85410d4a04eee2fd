// Objects in a real API server, and a link to it that can fail as networks do.
import { once } from "node:events";
import { readFileSync } from "node:fs";
import http from "node:http";
import https from "node:https";

const base64 = (data) =>
  Object.fromEntries(Object.entries(data).map(([key, value]) => [key, Buffer.from(value).toString("base64")]));

/** Takes what `startKubernetes` gave. An object's name is NAMESPACE/NAME. */
export function objectsOf(server) {
  const pathOf = (kind, name) => `/api/v1/namespaces/${name.replace("/", `/${kind}/`)}`;

  async function succeed(method, path, value = undefined) {
    const { status, json } = await server.call(method, path, value);
    if (status >= 300) throw new Error(`${method} ${path}: ${json.message}`);
    return json;
  }

  /** Creates an object, or merges `members` into it. */
  async function put(path, members) {
    const [, collection, name] = path.match(/^(.*)\/(.*)$/);
    const object = { ...members, metadata: { ...members.metadata, name } };
    const { status, json } = await server.call("POST", collection, object);
    return status < 300 ? json : succeed("PATCH", path, object);
  }

  return {
    /** A label whose value is null is removed. */
    putNamespace: (name, labels = {}) => put(`/api/v1/namespaces/${name}`, { metadata: { labels } }),
    /** No controller runs, so the namespace stays terminating. */
    terminate: (name) => succeed("DELETE", `/api/v1/namespaces/${name}`),
    putSecret: (name, data, { labels = {}, ...members } = {}) =>
      put(pathOf("secrets", name), { ...members, metadata: { labels }, data: base64(data) }),
    putConfigMap: (name, members) => put(pathOf("configmaps", name), members),
    get: async (kind, name) => (await server.call("GET", pathOf(kind, name))).json,
    remove: (kind, name) => succeed("DELETE", pathOf(kind, name)),
  };
}

/** A streaming proxy on loopback. A request with no token of its own goes as the administrator. */
export async function linkTo(server) {
  const agent = new https.Agent({ keepAlive: true, ca: readFileSync(server.caFile) });
  const watches = new Set();
  let gate = Promise.resolve();

  async function forward(request, response) {
    const call = { method: request.method, url: decodeURIComponent(request.url), isWatch: /watch=/.test(request.url) };
    link.calls.push(call);
    if (call.isWatch) await gate;
    const headers = { authorization: "Bearer admin-token", ...request.headers };
    const upstream = https.request(server.url + request.url, { method: request.method, headers, agent }, (reply) => {
      response.writeHead(reply.statusCode, reply.headers).flushHeaders();
      call.text = "";
      reply.on("data", (chunk) => {
        call.text += chunk;
      });
      const watch = { reply, response, isSilent: false };
      reply.on("error", () => watch.isSilent || response.destroy()).pipe(response);
      if (!call.isWatch) return;
      watches.add(watch);
      response.on("close", () => {
        watches.delete(watch);
        reply.destroy();
      });
    });
    request.pipe(upstream).on("error", () => response.headersSent || response.destroy());
  }

  const front = http.createServer(forward).listen(0, "127.0.0.1");
  await once(front, "listening");
  const link = {
    url: `http://127.0.0.1:${front.address().port}`,
    /** Each has `method`, `url`, `isWatch` and the `text` of its reply so far. */
    calls: [],
    openWatches: () => watches.size,
    /** The open watches stay connected, and never carry another byte. */
    silenceWatches() {
      for (const watch of watches) {
        watch.isSilent = true;
        watch.reply.unpipe();
      }
    },
    /** Ends the open watches in good order, and holds back the next ones until the function it gives is called. */
    holdWatches() {
      let release = () => {};
      gate = new Promise((resolve) => {
        release = resolve;
      });
      link.silenceWatches();
      for (const { response } of watches) response.end();
      return release;
    },
    stop() {
      front.close().closeAllConnections();
      agent.destroy();
    },
  };
  return link;
}
