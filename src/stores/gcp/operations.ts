// The calls that we make to Secret Manager, with the permission and the default quota of each.
import { permissionFor } from "../../permissions/table.ts";
import type { Operation } from "../transport/calls.ts";

type Key = Parameters<typeof permissionFor<"gcp">>[1];

const ACCESSES = { calls: 90_000, seconds: 60 };
const READS = { calls: 600, seconds: 60 };
const WRITES = { calls: 600, seconds: 60 };

const read = (name: string, key: Key): Operation => ({ name, permission: permissionFor("gcp", key), quota: READS });
const write = (name: string, key: Key): Operation => ({ ...read(name, key), quota: WRITES, writes: true });

export const ACCESS: Operation = { ...read("AccessSecretVersion", "versions.access"), quota: ACCESSES };
export const GET = read("GetSecret", "secrets.get");
export const GET_VERSION = read("GetSecretVersion", "versions.get");
export const LIST = read("ListSecrets", "secrets.list");
export const LIST_VERSIONS = read("ListSecretVersions", "versions.list");
export const TEST_PERMISSIONS: Operation = {
  name: "TestIamPermissions",
  permission: "access to the project",
  quota: READS,
};
export const ADD = write("AddSecretVersion", "versions.add");
export const CREATE = write("CreateSecret", "secrets.create");
export const UPDATE = write("UpdateSecret", "secrets.update");
export const DESTROY = write("DestroySecretVersion", "versions.destroy");
