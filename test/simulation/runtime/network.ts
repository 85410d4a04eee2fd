// HTTP and gRPC within the process. The test servers and the adapters run unchanged, and no socket is opened.
import { EventEmitter, once } from "node:events";
import http from "node:http";
import https from "node:https";
import { syncBuiltinESMExports } from "node:module";
import { addAbortSignal, duplexPair, Readable } from "node:stream";
import consumers from "node:stream/consumers";
import { grpc } from "google-gax";
import { timeline } from "./time.ts";

/** By port: an HTTP server, or a gRPC server's `{ service, handlers }`. */
const servers = [undefined];
/** By port: Node's own HTTP server, with a daemon's routes. */
const daemons = [undefined];
const { createServer: createRealServer, request: realRequest } = http;

export const serverAt = (port) => servers[Number(port)];

export function replaceNetwork() {
  http.createServer = createServer;
  http.request = request;
  https.request = request;
  // Node's own goes through a Blob, which costs more than the rest of a call.
  consumers.buffer = async (stream) => stream.bytes ?? Buffer.concat(await stream.toArray());
  syncBuiltinESMExports();

  grpc.Server.prototype.addService = function (service, handlers) {
    this.port ??= servers.push({ service: {}, handlers: {} }) - 1;
    Object.assign(servers[this.port].service, service);
    Object.assign(servers[this.port].handlers, handlers);
  };
  grpc.Server.prototype.bindAsync = function (_address, _credentials, done) {
    done(null, this.port);
  };
}

export function forgetDaemons() {
  daemons.length = 1;
}

/** Only a daemon gives its server a listener here. The test servers need far less than Node's server, which is slow. */
function createServer(options = undefined, listener = undefined) {
  const server = listener ? createRealServer(options, listener) : new EventEmitter();
  const port = (listener ? daemons : servers).push(server) - 1;
  server.address = () => ({ address: "127.0.0.1", port });
  server.listen = () => {
    process.nextTick(() => server.emit("listening"));
    return server;
  };
  return server;
}

/** Gives the reply's `{ status, body }`. */
export async function requestToDaemon(port, options, json = undefined) {
  const [client, accepted] = duplexPair();
  daemons[port].emit("connection", accepted);
  const sent = realRequest({ ...options, createConnection: () => client }).end(JSON.stringify(json));
  const [response] = await once(sent, "response");
  return { status: response.statusCode, body: await consumers.text(response) };
}

/**
 * Gives `{ statusCode, headers }` with `bytes` or, where the server writes bit by bit, a `stream`. It fails as a
 * connection does that the server cuts.
 */
export function exchange(url, method, headers, body = "") {
  const { port, pathname, search } = new URL(url);
  return new Promise((resolve, reject) => {
    let head = {};
    let send = null;
    const response = Object.assign(new EventEmitter(), {
      writeHead(statusCode, headers) {
        head = { statusCode, headers };
      },
      write(text) {
        if (!send) {
          const stream = new Readable({ read() {} }).once("close", () => response.emit("close"));
          send = timeline.actor.receiveStream(stream);
          resolve({ ...head, stream });
        }
        if (text) send(text);
      },
      end: (sent = "") => (send ? send(null) : resolve({ ...head, bytes: Buffer.from(sent) })),
      destroy: () => reject(Object.assign(new Error("socket hang up"), { code: "ECONNRESET" })),
    });
    serverAt(port).emit("request", { method, url: pathname + search, headers, bytes: Buffer.from(body) }, response);
  });
}

/** As much of `http.request` as the product uses. Until the reply begins, its callers listen for their own aborts. */
function request(url, { method = "GET", headers, signal }, onResponse) {
  const sent = new EventEmitter();
  function respond({ bytes, stream, ...head }) {
    const reply = stream ?? Readable.from([bytes], { objectMode: false });
    if (stream && signal) addAbortSignal(signal, stream).on("error", () => {});
    onResponse(Object.assign(reply, head));
  }
  sent.end = (body) =>
    exchange(url, method, headers, body)
      .then(respond, (error) => sent.emit("error", error))
      .finally(() => sent.emit("close"));
  return sent;
}
