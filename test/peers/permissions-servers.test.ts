// The printed policies of Vault and Kubernetes, and `validate --online`, against the real servers.
import { afterAll, describe, expect, test } from "vitest";
import { parseAllDocuments } from "yaml";
import { eventually, startDaemon } from "../support/daemon.ts";
import { expectLeast, first, OPERATOR_WORK, projectOf, secretsConfig, secretsWork } from "./permissions/least.ts";
import { objectsOf } from "./support/cluster.ts";
import { startKubernetes } from "./support/servers.ts";
import { realVault } from "./support/stores.ts";

const [vault, server] = [await realVault(), await startKubernetes()];
const objects = objectsOf(server);
afterAll(() => Promise.all([vault.stop(), server.stop()]));
let attempts = 0;

/** `prepare(edit)` gives a fresh project under its policy, less what `edit` takes out. */
function proveBothWays(prepare) {
  test("a pass needs all of its policy, and no more", async () => {
    const { grants } = await prepare();
    await expectLeast([...grants.keys()], async (kept) => {
      const { project, put } = await prepare((all) => kept.map((index) => all[index]));
      await secretsWork(project, put);
    });
  });

  test("validate --online passes under the policy, and names each grant that is missing", async () => {
    async function validate(edit) {
      const { project, put, grants } = await prepare(edit);
      await put("raw-a", first.json);
      await put("own", first.json);
      return { ...(await project.run("validate", "--online", "--for", "sync")), grants };
    }
    const { grants, ...whole } = await validate();
    expect(whole).toMatchObject({ status: 0, stderr: "", stdout: expect.not.stringContaining('"cloud" cannot') });
    for (const [index, { verb }] of grants.entries()) {
      const { status, stderr } = await validate((all) => all.toSpliced(index, 1));
      expect([status, stderr], JSON.stringify(grants[index])).toEqual([1, expect.stringContaining(verb)]);
    }
  });
}

describe("Vault", () => {
  async function useToken(policy, more = {}) {
    const name = `policy-${++attempts}`;
    expect((await vault.root("PUT", `sys/policies/acl/${name}`, { policy })).status).toBe(204);
    const { json } = await vault.root("POST", "auth/token/create", { policies: [name], ...more });
    process.env.TEST_VAULT_TOKEN = json.auth.client_token;
  }

  async function prepare(edit = undefined) {
    const prefix = `team-${++attempts}/`;
    const project = projectOf(secretsConfig(vault.config, prefix));
    const printed = await project.printed();
    const grants = [...printed.matchAll(/path (".*") \{\s*capabilities = (.*)/g)].flatMap(([, path, list]) =>
      JSON.parse(list).map((verb) => ({ path, verb })),
    );
    const rules = edit?.(grants).map(({ path, verb }) => `path ${path} { capabilities = ["${verb}"] }`);
    await useToken(rules?.join("\n") ?? printed);
    return { project, grants, prefix, put: (name, json) => vault.put(prefix + name, JSON.parse(json)) };
  }

  proveBothWays(prepare);

  test.each(Object.keys(OPERATOR_WORK))("%s works under its policy", async (command) => {
    const { project, prefix, put } = await prepare();
    await secretsWork(project, put);
    await useToken(await project.printed(command));
    // The other tests leave older certificates in this Vault, which a scan of all of it would rightly report.
    const scope = command === "scan" ? [`cloud:${prefix}`] : [];
    for (const args of OPERATOR_WORK[command]) await project.must(0, ...args, ...scope);
  });

  test("a token without the default policy cannot ask, unless its own is for validate too", async () => {
    const { project, put } = await prepare();
    await put("own", first.json);
    async function validate(...commands) {
      await useToken(await project.printed(...commands), { no_default_policy: true });
      const { status, stdout, stderr } = await project.run("validate", "--online");
      return [status, stderr, stdout.match(/"cloud" cannot be asked/g)?.length];
    }
    expect(await validate("sync")).toEqual([0, "", 1]);
    expect(await validate("sync", "validate")).toEqual([0, "", undefined]);
  });

  test("a name that a pattern also covers keeps the pattern's capabilities, and a deep pattern is listed", async () => {
    const syncs = [
      { name: "{name}", from: "drops:{name}", to: [{ secret: "cloud:tls/{name}" }] },
      { name: "copy", from: "cloud:tls/shop", to: [{ secret: "out:copy" }] },
      { name: "deep-{path**}", from: "cloud:raw/{path**}", to: [{ secret: "out:deep/{path**}" }] },
    ];
    const project = projectOf({ stores: { cloud: vault.config }, syncs });
    await vault.put("raw/eu/west/shop", JSON.parse(first.json));
    await useToken(await project.printed());
    await project.must(0, "sync");
  });
});

describe("Kubernetes", () => {
  const splitRoles = (text) =>
    parseAllDocuments(text)
      .map((document) => document.toJS())
      .flatMap(({ kind, metadata, rules }) =>
        rules.flatMap(({ verbs, resourceNames = [undefined], ...rule }) =>
          verbs.flatMap((verb) =>
            resourceNames.map((name) => ({ kind, namespace: metadata.namespace, rule, verb, name })),
          ),
        ),
      );

  /** Gives a kubeconfig for a new service account in the namespace `own`, with these grants. */
  async function accountWith(grants, own) {
    const account = `account-${++attempts}`;
    const create = async (path, value) => {
      const { status, json } = await server.call("POST", path, value);
      expect(status, json.message).toBe(201);
      return json;
    };
    const accounts = `/api/v1/namespaces/${own}/serviceaccounts`;
    await create(accounts, { metadata: { name: account } });
    const { status } = await create(`${accounts}/${account}/token`, { spec: {} });
    for (const [index, { kind, namespace = own, rule, verb, name }] of grants.entries()) {
      const group = `/apis/rbac.authorization.k8s.io/v1${kind === "Role" ? `/namespaces/${namespace}` : ""}`;
      const metadata = { name: `${account}-${index}` };
      const rules = [{ ...rule, verbs: [verb], resourceNames: name && [name] }];
      await create(`${group}/${kind.toLowerCase()}s`, { metadata, rules });
      const subjects = [{ kind: "ServiceAccount", name: account, namespace: own }];
      const roleRef = { apiGroup: "rbac.authorization.k8s.io", kind, name: metadata.name };
      await create(`${group}/${kind.toLowerCase()}bindings`, { metadata, subjects, roleRef });
      const resourceAttributes = { verb, name, resource: rule.resources[0], group: rule.apiGroups[0], namespace };
      const spec = { user: `system:serviceaccount:${own}:${account}`, resourceAttributes };
      const review = () => create("/apis/authorization.k8s.io/v1/subjectaccessreviews", { spec });
      await eventually(async () => expect((await review()).status.allowed).toBe(true));
    }
    process.env.KUBECONFIG = server.kubeconfig(account, status.token, own);
    return process.env.KUBECONFIG;
  }

  async function newNamespace(labels = {}) {
    const name = `team-${++attempts}`;
    await objects.putNamespace(name, labels);
    return name;
  }

  async function prepare(edit = (all) => all) {
    const [own, raw] = [await newNamespace(), await newNamespace()];
    const config = secretsConfig({ type: "kubernetes", namespace: [own, raw] }, `${own}/`);
    config.syncs[3].from = `cloud:${raw}/raw-{name}`;
    const project = projectOf({ ...config, lock: "kubernetes" });
    const grants = splitRoles(await project.printed("sync"));
    await accountWith(edit(grants), own);
    const put = (name, json) => objects.putSecret(`${name === "own" ? own : raw}/${name}`, JSON.parse(json));
    return { project, grants, put, own };
  }

  proveBothWays(prepare);

  test("the API server takes the roles as they are printed", async () => {
    const { project } = await prepare();
    const { status, stderr } = await server.kubectl(["apply", "-f", "-"], { input: await project.printed() });
    expect([status, stderr]).toEqual([0, ""]);
  });

  test("a daemon that copies to chosen namespaces needs all of its roles, and no more", async () => {
    const own = await newNamespace();
    async function attempt(edit) {
      const label = `copies-${++attempts}`;
      const cloud = { type: "kubernetes", namespace: "*", namespaceSelector: label };
      const config = {
        stores: { cloud },
        syncs: [{ name: "shop", from: "drops:shop", to: [{ secret: `cloud:*/${label}` }] }],
      };
      const grants = splitRoles(await projectOf(config).printed());
      if (!edit) return grants;
      const env = { KUBECONFIG: await accountWith(edit(grants), own) };
      await newNamespace({ [label]: "yes" });
      const daemon = await startDaemon(config, { files: { "drops/shop/site.pem": first.drop }, env });
      const trouble = () => [...daemon.events("failed"), ...daemon.events("warning")];
      const until = (count) =>
        eventually(() => expect(trouble().length || daemon.events("written").length >= count).toBeTruthy());
      await until(1);
      const later = await newNamespace({ [label]: "yes" });
      await until(2);
      if (!trouble().length)
        await objects.putSecret(`${later}/${label}`, { certificate: first.pem.replaceAll("\n", "\r\n") });
      await until(3);
      daemon.child.kill();
      await daemon.exited;
      if (trouble().length) throw new Error(JSON.stringify(trouble()));
      return undefined;
    }
    await expectLeast([...(await attempt()).keys()], (kept) => attempt((all) => kept.map((index) => all[index])));
  });
});
