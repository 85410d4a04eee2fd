// Stands in for @azure/keyvault-certificates: each method is one REST request. Of a policy, only the content type is kept.
import { request } from "./azure-sdk.ts";

export class CertificateClient {
  #url;

  constructor(url) {
    this.#url = url;
  }

  getCertificate = (name) => this.#call("GET", `certificates/${name}`);
  getDeletedCertificate = (name) => this.#call("GET", `deletedcertificates/${name}`);

  getCertificateVersion = (name, version) => this.#call("GET", `certificates/${name}/${version}`);

  updateCertificateProperties(name, version, { tags, enabled }) {
    return this.#call("PATCH", `certificates/${name}/${version}`, JSON.stringify({ tags, attributes: { enabled } }));
  }

  async *listPropertiesOfCertificateVersions(name) {
    for (let url = `${this.#url}/certificates/${name}/versions?api-version=7.6`; url; ) {
      const page = await request(url, "GET");
      yield* page.value.map(propertiesOf);
      url = page.nextLink;
    }
  }

  importCertificate(name, file, { tags, policy }) {
    const value = file.toString(policy?.contentType === "application/x-pem-file" ? "ascii" : "base64");
    const body = { value, tags, policy: policy && { secret_props: policy } };
    return this.#call("POST", `certificates/${name}/import`, JSON.stringify(body));
  }

  async #call(method, path, body = undefined) {
    const json = await request(`${this.#url}/${path}?api-version=7.6`, method, body);
    return { cer: Buffer.from(json.cer, "base64"), properties: propertiesOf(json), policy: json.policy.secret_props };
  }
}

function propertiesOf({ id, tags, attributes: { enabled, created } }) {
  return { version: id.split("/").at(-1), enabled, tags, createdOn: new Date(created * 1000) };
}
