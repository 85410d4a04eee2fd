// The calls that we make to Secret Manager, with the permission and the default quota of each.
import type { Operation } from "../transport/calls.ts";

const READS = { calls: 600, seconds: 60 };
const WRITES = { calls: 600, seconds: 60 };
export const ACCESS: Operation = {
  name: "AccessSecretVersion",
  permission: "secretmanager.versions.access (roles/secretmanager.secretAccessor)",
  quota: { calls: 90_000, seconds: 60 },
};
export const ADD: Operation = {
  name: "AddSecretVersion",
  permission: "secretmanager.versions.add (roles/secretmanager.secretVersionAdder)",
  quota: WRITES,
  writes: true,
};
export const CREATE: Operation = {
  name: "CreateSecret",
  permission: "secretmanager.secrets.create on the project, or create the secret yourself",
  quota: WRITES,
  writes: true,
};
export const LIST: Operation = {
  name: "ListSecrets",
  permission: "secretmanager.secrets.list on the project (roles/secretmanager.viewer)",
  quota: READS,
};
export const LIST_VERSIONS: Operation = {
  name: "ListSecretVersions",
  permission: "secretmanager.versions.list (roles/secretmanager.viewer)",
  quota: READS,
};
export const GET: Operation = {
  name: "GetSecret",
  permission: "secretmanager.secrets.get (roles/secretmanager.viewer)",
  quota: READS,
};
export const GET_VERSION: Operation = {
  name: "GetSecretVersion",
  permission: "secretmanager.versions.get (roles/secretmanager.viewer)",
  quota: READS,
};
export const TEST_PERMISSIONS: Operation = {
  name: "TestIamPermissions",
  permission: "access to the project",
  quota: READS,
};
export const UPDATE: Operation = {
  name: "UpdateSecret",
  permission: "secretmanager.secrets.update",
  quota: WRITES,
  writes: true,
};
export const DESTROY: Operation = {
  name: "DestroySecretVersion",
  permission: "secretmanager.versions.destroy (roles/secretmanager.secretVersionManager)",
  quota: WRITES,
  writes: true,
};
