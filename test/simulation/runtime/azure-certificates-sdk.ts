// Stands in for @azure/keyvault-certificates: each method is one REST request. Of a policy, only the content type is kept.
import { request } from "./azure-sdk.ts";

export class CertificateClient {
  #url;

  constructor(url) {
    this.#url = url;
  }

  getCertificate = (name) => this.#call("GET", `certificates/${name}`);
  getDeletedCertificate = (name) => this.#call("GET", `deletedcertificates/${name}`);

  importCertificate(name, file, { tags, policy }) {
    const value = file.toString(policy?.contentType === "application/x-pem-file" ? "ascii" : "base64");
    const body = { value, tags, policy: policy && { secret_props: policy } };
    return this.#call("POST", `certificates/${name}/import`, JSON.stringify(body));
  }

  async #call(method, path, body = undefined) {
    const { id, cer, tags, attributes, policy } = await request(`${this.#url}/${path}?api-version=7.6`, method, body);
    const properties = { version: id.split("/").at(-1), enabled: attributes.enabled, tags };
    return { cer: Buffer.from(cer, "base64"), properties, policy: policy.secret_props };
  }
}
