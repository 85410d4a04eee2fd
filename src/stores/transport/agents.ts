// HTTP agents that choose for each connection whether it goes through a proxy, so an SDK can take one for all its hosts.
import type { Agent, ClientRequest, RequestOptions } from "node:http";
import type { AgentOptions, Agent as TlsAgent } from "node:https";
import { connect, isIP, isIPv6 } from "node:net";
import { unescape as percentDecoded } from "node:querystring";
import type { Duplex } from "node:stream";
import { connect as connectTls } from "node:tls";
import { bareHost, portOf, proxyError, proxyFor } from "./proxy.ts";

// An `import` of node:http reads each of its exports, and on Node 24 that loads a whole WebSocket client at start-up.
export const http = process.getBuiltinModule("node:http");
export const https = process.getBuiltinModule("node:https");

/** Node's agents have this method, which its type declarations leave out. */
declare module "http" {
  interface Agent {
    addRequest(request: ClientRequest, options: RequestOptions): void;
  }
}

const TUNNEL_DEADLINE_MS = 10_000;

const authority = ({ host, port }: RequestOptions) => `${isIPv6(host ?? "") ? `[${host}]` : host}:${port}`;

function proxyHeaders({ username, password }: URL): Record<string, string> {
  if (!username && !password) return {};
  const credentials = Buffer.from(percentDecoded(`${username}:${password}`));
  return { "proxy-authorization": `Basic ${credentials.toString("base64")}` };
}

function connectTo(proxy: URL) {
  const [host, port] = [bareHost(proxy), portOf(proxy)];
  if (proxy.protocol === "http:") return connect({ host, port });
  return connectTls({ host, port, servername: isIP(host) ? undefined : host });
}

/** Plain HTTP is sent to the proxy with the whole URL in its request line. */
class ForwardingAgent extends http.Agent {
  override addRequest(request: ClientRequest, options: RequestOptions): void {
    const { origin } = new URL(`http://${authority(options)}`);
    const proxy = proxyFor(origin);
    if (proxy) {
      request.path = origin + request.path;
      for (const [name, value] of Object.entries(proxyHeaders(proxy))) request.setHeader(name, value);
    }
    super.addRequest(request, options);
  }

  override createConnection(options: RequestOptions) {
    const proxy = proxyFor(`http://${authority(options)}`);
    if (!proxy) return super.createConnection(options);
    const socket = connectTo(proxy);
    // Until it is connected, a failure is the proxy's, and nothing has been sent.
    const blameProxy = (error: NodeJS.ErrnoException) => Object.assign(error, proxyError(error.code ?? "FAILED"));
    socket.once("error", blameProxy);
    socket.once(proxy.protocol === "http:" ? "connect" : "secureConnect", () => socket.off("error", blameProxy));
    return socket;
  }
}

/** TLS runs inside a CONNECT tunnel, with the request's own CA, client certificate and host name. */
class TunnellingAgent extends https.Agent {
  readonly #opening = new Set<ClientRequest>();

  override createConnection(options: RequestOptions, done: (error: Error | null, socket: Duplex) => void) {
    const proxy = proxyFor(`https://${authority(options)}`);
    if (!proxy) return super.createConnection(options);
    this.#tunnel(proxy, authority(options))
      .then((socket) => done(null, super.createConnection({ ...options, socket } as AgentOptions) as Duplex))
      .catch(done as (error: Error) => void);
    return undefined;
  }

  override destroy(): void {
    for (const request of this.#opening) request.destroy();
    super.destroy();
  }

  #tunnel(proxy: URL, path: string): Promise<Duplex> {
    const headers = { host: path, ...proxyHeaders(proxy) };
    const request = http.request({ method: "CONNECT", path, headers, createConnection: () => connectTo(proxy) });
    const deadline = setTimeout(
      () => request.destroy(Object.assign(new Error(), { code: "ETIMEDOUT" })),
      TUNNEL_DEADLINE_MS,
    );
    this.#opening.add(request);
    return new Promise<Duplex>((resolve, reject) => {
      request.on("error", ({ code }: NodeJS.ErrnoException) => reject(proxyError(code ?? "FAILED")));
      request.on("connect", ({ statusCode }, socket) => {
        if (statusCode === 200) return resolve(socket);
        socket.destroy();
        reject(proxyError(`HTTP_${statusCode}`));
      });
      request.end();
    }).finally(() => {
      clearTimeout(deadline);
      this.#opening.delete(request);
    });
  }
}

export interface Agents {
  httpAgent: Agent;
  httpsAgent: TlsAgent;
  agentFor(url: string): Agent;
  /** Closes every connection. */
  destroy(): void;
}

/** A pool of connections for one client. As with Node's own agent, one that is idle for five seconds is closed. */
export function newAgents(options: AgentOptions = {}): Agents {
  const settings = { keepAlive: true, timeout: 5000, ...options };
  const httpAgent = new ForwardingAgent(settings);
  const httpsAgent = new TunnellingAgent(settings);
  return {
    httpAgent,
    httpsAgent,
    agentFor: (url) => (new URL(url).protocol === "https:" ? httpsAgent : httpAgent),
    destroy() {
      httpAgent.destroy();
      httpsAgent.destroy();
    },
  };
}

/** The agent for a URL, from a pool that the whole process shares. Its idle connections do not keep the process alive. */
export const { agentFor } = newAgents();
