// Stands in for @azure/keyvault-secrets: each method is one REST request, with no challenge.
import { exchange } from "./network.ts";

const HEADERS = { authorization: "Bearer emulator" };
const dateOf = (seconds) => (seconds ? new Date(seconds * 1000) : undefined);

export class SecretClient {
  #url;
  #policy;

  constructor(url, _credential, { additionalPolicies: [{ policy }] }) {
    this.#url = url;
    this.#policy = policy;
  }

  getSecret = (name, { version = "" }) => this.#call("GET", `secrets/${name}/${version}`);
  getDeletedSecret = (name) => this.#call("GET", `deletedsecrets/${name}`);
  listPropertiesOfSecrets = () => this.#list("secrets");
  listPropertiesOfSecretVersions = (name) => this.#list(`secrets/${name}/versions`);

  setSecret(name, value, { contentType, tags, expiresOn }) {
    const attributes = { exp: expiresOn && Math.floor(expiresOn / 1000) };
    return this.#call("PUT", `secrets/${name}`, JSON.stringify({ value, contentType, tags, attributes }));
  }

  async updateSecretProperties(name, version, { enabled, tags }) {
    const body = JSON.stringify({ tags, attributes: { enabled } });
    return (await this.#call("PATCH", `secrets/${name}/${version}`, body)).properties;
  }

  #urlOf = (path) => `${this.#url}/${path}?api-version=7.6`;

  async #call(method, path, body = undefined) {
    const json = await request(this.#urlOf(path), method, body);
    return { value: json.value, properties: propertiesOf(json) };
  }

  /** The adapter gives each page its deadline and retries through a pipeline policy. */
  async *#list(path) {
    let url = this.#urlOf(path);
    while (url) {
      const page = JSON.parse((await this.#policy.sendRequest({ url, method: "GET" }, send)).bodyAsText);
      yield* page.value.map(propertiesOf);
      url = page.nextLink;
    }
  }
}

/** Gives the reply's JSON, or throws as the SDK does. */
export async function request(url, method, body) {
  const response = await send({ url, method, body });
  const json = JSON.parse(response.bodyAsText);
  if (response.status < 300) return json;
  const { code, message } = json.error;
  throw Object.assign(new Error(message), { code, statusCode: response.status, details: json, response });
}

async function send({ url, method, body }) {
  const { statusCode, headers, bytes } = await exchange(url, method, HEADERS, body);
  return { status: statusCode, headers: new Map(Object.entries(headers)), bodyAsText: bytes.toString() };
}

function propertiesOf({ id, contentType, tags, managed, attributes: { enabled, created, exp } }) {
  const [name, version] = id.split("/").slice(4);
  return { name, version, contentType, tags, managed, enabled, createdOn: dateOf(created), expiresOn: dateOf(exp) };
}
