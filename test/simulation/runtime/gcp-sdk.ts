// Stands in for @google-cloud/secret-manager: each method is one call, encoded by the service's own protos.
import { serverAt } from "./network.ts";

export function SecretManagerServiceClient({ port }) {
  const methodOf = (name) => (request) => call(serverAt(port), name[0].toUpperCase() + name.slice(1), request);
  const own = { async initialize() {}, async close() {} };
  // A client is awaited, and must not pass for a promise.
  return new Proxy(own, { get: (_own, name) => own[name] ?? (name === "then" ? undefined : methodOf(name)) });
}

function call({ service, handlers }, operation, input) {
  const { requestSerialize, requestDeserialize, responseSerialize, responseDeserialize } = service[operation];
  return new Promise((resolve, reject) => {
    handlers[operation]({ request: requestDeserialize(requestSerialize(input)) }, (error, output) => {
      if (error) return reject(Object.assign(new Error(error.details), error));
      const reply = responseDeserialize(responseSerialize(output));
      if (operation.startsWith("List")) return resolve([Object.values(reply).find(Array.isArray), null, reply]);
      const isLongRunning = /^(Create|Update)Certificate$/.test(operation);
      resolve([isLongRunning ? { latestResponse: reply } : reply]);
    });
  });
}
