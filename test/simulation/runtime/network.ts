// HTTP and gRPC within the process. The test servers and the adapters run unchanged, and no socket is opened.
import { EventEmitter } from "node:events";
import http from "node:http";
import https from "node:https";
import { syncBuiltinESMExports } from "node:module";
import { Readable } from "node:stream";
import consumers from "node:stream/consumers";
import { grpc } from "google-gax";

/** By port: an HTTP server, or a gRPC server's `{ service, handlers }`. */
const servers = [undefined];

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

function createServer() {
  const server = new EventEmitter();
  const port = servers.push(server) - 1;
  server.address = () => ({ port });
  server.listen = () => {
    process.nextTick(() => server.emit("listening"));
    return server;
  };
  return server;
}

/** Gives `{ statusCode, headers, bytes }`, or fails as a connection does that the server cuts. */
export function exchange(url, method, headers, body = "") {
  const { port, pathname, search } = new URL(url);
  return new Promise((resolve, reject) => {
    let head = {};
    const response = {
      writeHead(statusCode, headers) {
        head = { statusCode, headers };
      },
      end: (sent = "") => resolve({ ...head, bytes: Buffer.from(sent) }),
      destroy: () => reject(Object.assign(new Error("socket hang up"), { code: "ECONNRESET" })),
    };
    serverAt(port).emit("request", { method, url: pathname + search, headers, bytes: Buffer.from(body) }, response);
  });
}

/** As much of `http.request` as the adapters use. A caller's deadline is its own timer, so no abort is needed. */
function request(url, { method = "GET", headers }, onResponse) {
  const sent = new EventEmitter();
  sent.end = (body) =>
    exchange(url, method, headers, body)
      .then(
        ({ bytes, ...head }) => onResponse(Object.assign(Readable.from([bytes]), head)),
        (error) => sent.emit("error", error),
      )
      .finally(() => sent.emit("close"));
  return sent;
}
