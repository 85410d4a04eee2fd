// Strict servers for the receivers of notifications, written from each service's documents.
import { createHmac } from "node:crypto";
import { createServer } from "node:http";
import { listen, Rejection, replyOf } from "./control.ts";

export const RECEIVER_TOKEN = "token-of-the-receiver";
const SIGNING_KEY = Buffer.alloc(24, 1);
export const RECEIVER_ENV = { RECEIVER_TOKEN, SIGNING_KEY: `whsec_${SIGNING_KEY.toString("base64")}` };
const token = "env:RECEIVER_TOKEN";

function require(isMet, status, body = {}) {
  if (!isMet) throw new Rejection({ status, body });
}
const hasOnly = (object, ...keys) => Object.keys(object).every((key) => keys.includes(key));
const areTexts = (object = {}) => Object.values(object).every((value) => typeof value === "string");

/** Each has its entry under `notify`, less the type, and answers a request `{ path, headers, text, json }`. */
const SERVICES = {
  webhook: {
    options: (url) => ({ url: `${url}/hook`, secret: "env:SIGNING_KEY" }),
    answer({ headers, text }) {
      const signed = `${headers["webhook-id"]}.${headers["webhook-timestamp"]}.${text}`;
      const signature = createHmac("sha256", SIGNING_KEY).update(signed).digest("base64");
      require(headers["webhook-signature"] === `v1,${signature}`, 401);
      require(/^[^.]+$/.test(headers["webhook-id"]), 400);
      return { status: 200, body: {} };
    },
  },

  slack: {
    options: (url) => ({ url: `${url}/services/T1/B1/channel-secret` }),
    answer({ path, headers, json }, { accepted, isPaced }) {
      const plain = (text) => Buffer.from(text);
      require(path === "/services/T1/B1/channel-secret", 404, plain("no_service"));
      require(headers["content-type"] === "application/json", 400, plain("invalid_payload"));
      require(json.text, 400, plain("no_text"));
      const isSection = ({ type, text }) => type === "section" && text.text.length > 0 && text.text.length <= 3000;
      require(json.blocks.length <= 50 && json.blocks.every(isSection), 400, plain("invalid_blocks"));
      // Undocumented. Users of Slack's SDKs have measured about 13,200.
      require(JSON.stringify(json.blocks).length <= 13_000, 400, plain("msg_blocks_too_long"));
      if (isPaced && accepted.length && performance.now() - accepted.at(-1).at < 950) {
        return { status: 429, headers: { "retry-after": "1" }, body: plain("rate_limited") };
      }
      return { status: 200, body: plain("ok") };
    },
  },

  terraform: {
    options: (url) => ({ url, workspace: "ws-Shop1", token }),
    answer({ path, headers, json }) {
      require(path === "/api/v2/runs", 404);
      require(headers.authorization === `Bearer ${RECEIVER_TOKEN}`, 401);
      require(headers["content-type"] === "application/vnd.api+json", 415);
      const { type, attributes, relationships } = json.data;
      require(type === "runs" && hasOnly(attributes, "message", "auto-apply"), 422);
      require(typeof attributes.message === "string" && typeof (attributes["auto-apply"] ?? true) === "boolean", 422);
      require(hasOnly(relationships, "workspace") && relationships.workspace.data.type === "workspaces", 422);
      require(relationships.workspace.data.id === "ws-Shop1", 404);
      return { status: 201, body: { data: { id: "run-1", type: "runs" } } };
    },
  },

  github: {
    options: (url) => ({ url: `${url}/api/v3`, repository: "acme/infra", workflow: "apply.yml", token }),
    answer({ path, headers, json }) {
      require(headers["user-agent"], 403);
      require(headers.authorization === `Bearer ${RECEIVER_TOKEN}`, 401, { message: "Bad credentials" });
      require([undefined, "2022-11-28"].includes(headers["x-github-api-version"]), 400);
      require(path === "/api/v3/repos/acme/infra/actions/workflows/apply.yml/dispatches", 404);
      require(hasOnly(json, "ref", "inputs") && json.ref === "main", 422, { message: "No ref found" });
      require(hasOnly(json.inputs ?? {}, "stack"), 422, { message: "Unexpected inputs provided" });
      return { status: 204, body: Buffer.alloc(0) };
    },
  },

  gitlab: {
    options: (url) => ({ url, project: "acme/infra", token }),
    answer({ path, headers, json }) {
      require(path === "/api/v4/projects/acme%2Finfra/trigger/pipeline", 404);
      require(headers["content-type"] === "application/json" && json.token && json.ref, 400);
      require(areTexts(json.variables), 400);
      require(json.token === RECEIVER_TOKEN, 404);
      require(json.ref === "main", 400, { message: { base: ["Reference not found"] } });
      return { status: 201, body: { id: 1 } };
    },
  },

  atlantis: {
    options: (url) => ({ url, repository: "acme/infra", token }),
    // The repository has the branches `main` and `edge`, and every tag and commit is on `main` alone.
    answer({ path, headers, json }, { hasApiSecret = true }) {
      require(path === "/api/plan", 404);
      require(hasApiSecret, 503, { error: "ignoring request since API is disabled" });
      require(headers["x-atlantis-token"] === RECEIVER_TOKEN, 401);
      require(json.Repository && json.Ref && ["Github", "Gitlab"].includes(json.Type), 400);
      require(json.Projects?.length || json.Paths?.every(({ Directory }) => Directory), 400);
      // Atlantis itself ignores a field that it does not know, which would hide a wrong name.
      require(hasOnly(json, "Repository", "Ref", "base_branch", "Type", "Projects", "Paths"), 400);
      require(json.Repository === "acme/infra", 403, { error: "repo not allowlisted" });
      const base = json.base_branch ?? json.Ref;
      require(!base.startsWith("refs/tags/"), 500, { error: `invalid API base_branch "${base}"` });
      require(["main", "edge"].includes(base), 500, { error: `verifying API base branch "${base}": no such ref` });
      const unreachable = `checked out API ref "${json.Ref}" is not reachable from base_branch "${base}"`;
      require(base === "main" || base === json.Ref, 500, { error: unreachable });
      return { status: 200, body: { Error: null, Failure: "", ProjectResults: [{}] } };
    },
  },
};

/**
 * `config` is its entry under `notify`, `requests` all that came, and `accepted` those that it took. `before` is
 * awaited first, and may give the reply, or "cut" to drop the connection.
 */
export async function fakeReceiver(type) {
  const receiver = { requests: [], accepted: [], before: undefined, isPaced: true };
  const { port, stop } = await listen(createServer(), async ({ method, url: path, headers }, bytes) => {
    const request = { path, headers, text: bytes.toString(), json: JSON.parse(bytes), at: performance.now() };
    receiver.requests.push(request);
    const chosen = await receiver.before?.(request, receiver.requests.length);
    if (chosen) return chosen === "cut" ? undefined : { body: {}, ...chosen };
    const reply = method === "POST" ? replyOf(() => SERVICES[type].answer(request, receiver)) : { status: 405 };
    if (reply.status < 300) receiver.accepted.push(request);
    return reply;
  });
  const url = `http://127.0.0.1:${port}`;
  return Object.assign(receiver, { url, stop, config: { type, ...SERVICES[type].options(url) } });
}
