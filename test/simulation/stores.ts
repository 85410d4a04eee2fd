// The hosts and stores of a simulation, and what each store can do.

export const HOSTS = ["A", "B"];
/** The stores of secrets. */
export const STORES = ["aws", "gcp", "azure", "vault", "kubernetes", "file"];
/** ACM, Key Vault certificates and Certificate Manager, which are destinations only. */
export const SERVICES = ["acm", "keyvault", "certmanager"];
export const TIMEOUT_SECONDS = 15;

/** `cluster` is a Kubernetes store of every namespace. */
const isKubernetes = (store) => store === "kubernetes" || store === "cluster";
export const isStoreOfFields = (store) => store === "vault" || isKubernetes(store);
export const lacksSwap = (store) => store === "gcp" || store === "azure";
export const canBeStale = (store) => store === "aws" || SERVICES.includes(store) || lacksSwap(store);
export const isOnDisk = (store) => store === "file" || store === "drops";
export const isWatched = ({ source: { store }, watchesKubernetes }) =>
  isOnDisk(store) || (store === "kubernetes" && watchesKubernetes);
export const labelOf = ({ store, name }) => `${store}:${name}`;
