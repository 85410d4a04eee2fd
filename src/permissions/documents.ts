// Grants in the form that each service takes. A grant that a wider one covers is left out.
import { stringify } from "yaml";
import { groupBy } from "../model/group.ts";
import { type Grant, type Service, type StoreOptions, serviceOf } from "./table.ts";

type Writer = (grants: Grant[], store: string) => string;

const WRITERS: Record<Service["document"], Writer> = { iam, google, azure, vault, kubernetes };

/** `grants` are those of one store, and `store` is its name in the config. */
export const documentOf = (type: string, grants: Grant[], store: string): string =>
  WRITERS[(serviceOf(type) as Service).document](grants, store);

const json = (value: unknown): string => `${JSON.stringify(value, null, 2)}\n`;
const distinct = (texts: string[]): string[] => [...new Set(texts)].sort();
const literal = (text: string): string => text.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");

function google(grants: Grant[], store: string): string {
  const includedPermissions = distinct(grants.map(({ permission }) => permission));
  return json({ title: `certcanon ${store}`, stage: "GA", includedPermissions });
}

function azure(grants: Grant[], store: string): string {
  return json({
    Name: `certcanon ${store}`,
    IsCustom: true,
    Actions: [],
    DataActions: distinct(grants.map(({ permission }) => permission)),
    AssignableScopes: ["/subscriptions/SUBSCRIPTION_ID"],
  });
}

interface Target {
  resource: string;
  condition?: { operator: string; key: string; value: string };
}

function iam(grants: Grant[]): string {
  const rows = grants.flatMap((grant) => targetsOf(grant).map((target) => ({ ...target, action: grant.permission })));
  const byAction = groupBy(rows, ({ action, condition }) => [`${action} ${condition?.key}`]);
  const statements = [...byAction.values()].map((alike) => {
    const [{ action, condition }] = alike as [(typeof rows)[number]];
    const values = uncovered(alike.flatMap((row) => row.condition?.value ?? []));
    const Condition = condition && { [condition.operator]: { [condition.key]: values } };
    return { action, Resource: uncovered(alike.map(({ resource }) => resource)), Condition };
  });
  const byTarget = groupBy(statements, ({ Resource, Condition }) => [JSON.stringify([Resource, Condition])]);
  const Statement = [...byTarget.values()].map((alike) => {
    const [{ Resource, Condition }] = alike as [(typeof statements)[number]];
    return { Effect: "Allow", Action: distinct(alike.map(({ action }) => action)), Resource, Condition };
  });
  return json({ Version: "2012-10-17", Statement });
}

/** Those of IAM's patterns that no other covers. */
function uncovered(patterns: string[]): string[] {
  const all = distinct(patterns);
  const wide = all.filter((pattern) => pattern.includes("*"));
  const matchers = wide.map((pattern) => new RegExp(`^${pattern.split("*").map(literal).join(".*")}$`));
  return all.filter((pattern) => !matchers.some((matcher, at) => wide[at] !== pattern && matcher.test(pattern)));
}

function targetsOf(grant: Grant): Target[] {
  const { options, permission, on, need } = grant;
  const name = grant.name.replace(/\*+/g, "*");
  const [service] = permission.split(":");
  if (service === "sts") return [{ resource: name }];
  if (service === "s3") {
    const bucket = `arn:${partitionOf(options)}:s3:::${options.bucket}`;
    // A source may be one object or a folder.
    const resources = name ? [`${bucket}/${name}`, `${bucket}/${name}/*`] : [`${bucket}/*`];
    return (on === "store" ? [bucket] : resources).map((resource) => ({ resource }));
  }
  if (on === "store") return [{ resource: "*" }];
  if (service === "kms") return [keyTarget(options)];
  if (service === "secretsmanager") {
    // Secrets Manager ends each ARN with six random characters, which a source's ARN may leave out.
    if (name.startsWith("arn:")) return [{ resource: name }, { resource: `${name}-??????` }];
    return [{ resource: arnOf(options, service, `secret:${name.endsWith("*") ? name : `${name}-??????`}`) }];
  }
  if (name.startsWith("arn:")) return [{ resource: name }];
  // In ACM a name is only a tag, so a condition limits the changes. No call that reads gives a key.
  const resource = arnOf(options, "acm", "certificate/*");
  if (need === "read" || need === "list") return [{ resource }];
  const key = `aws:${need === "create" ? "RequestTag" : "ResourceTag"}/certcanon:name`;
  return [{ resource, condition: { operator: "StringLike", key, value: name } }];
}

function keyTarget(options: StoreOptions): Target {
  const { kmsKeyId = "", locations } = options.create as Exclude<StoreOptions["create"], boolean | undefined>;
  const where = locations?.length ? { ...options, region: "*" } : options;
  const [alias] = kmsKeyId.match(/(?<=^|:)alias\/.+/) ?? [];
  if (!alias) return { resource: kmsKeyId.startsWith("arn:") ? kmsKeyId : arnOf(where, "kms", `key/${kmsKeyId}`) };
  // IAM knows a key by its alias only in a condition.
  const condition = { operator: "ForAnyValue:StringEquals", key: "kms:ResourceAliases", value: alias };
  return { resource: arnOf(where, "kms", "key/*"), condition };
}

/** The config names the account only through `roleArn`. What it leaves open is *. */
const arnOf = (options: StoreOptions, service: string, resource: string): string =>
  `arn:${partitionOf(options)}:${service}:${options.region ?? "*"}:${options.roleArn?.split(":")[4] ?? "*"}:${resource}`;

function partitionOf({ roleArn, region = "" }: StoreOptions): string {
  if (roleArn) return roleArn.split(":")[1] ?? "aws";
  if (region.startsWith("cn-")) return "aws-cn";
  return region.startsWith("us-gov-") ? "aws-us-gov" : "aws";
}

function vault(grants: Grant[]): string {
  const byPath = groupBy(grants, (grant) => [vaultPathOf(grant)]);
  const matchers = [...byPath.keys()].map((path) => {
    const source = path.split("/").map((segment) => (segment === "+" ? "[^/]+" : literal(segment)));
    return { path, matcher: new RegExp(`^${source.join("/").replace(/\\\*$/, ".*")}$`) };
  });
  const capabilitiesOf = (paths: string[]) =>
    distinct(paths.flatMap((path) => byPath.get(path) ?? []).map(({ permission }) => permission.split(" ")[0] ?? ""));

  const rules = distinct([...byPath.keys()]).flatMap((path) => {
    const covers = ({ path: other, matcher }: (typeof matchers)[number]) =>
      other !== path && matcher.test(path) && (other.endsWith("*") || !path.endsWith("*"));
    const wider = matchers.filter(covers).map((other) => other.path);
    // Vault applies only the most specific rule, so that must repeat what the wider ones give.
    const capabilities = capabilitiesOf([path, ...wider]);
    if (wider.length === 1 && capabilities.length === capabilitiesOf(wider).length) return [];
    const list = capabilities.map((capability) => `"${capability}"`).join(", ");
    return `path ${JSON.stringify(path)} {\n  capabilities = [${list}]\n}\n`;
  });
  return rules.join("\n");
}

/** A policy has + for a whole segment, and * only at the end. */
function vaultPathOf({ options, permission, name, need }: Grant): string {
  if (need === "ask") return "sys/capabilities-self";
  const start = `${options.mount?.replace(/^\/+|\/+$/g, "")}/${permission.split(" on ")[1]}/`;
  if (need === "list") {
    const folder = name.slice(0, name.lastIndexOf("/", name.indexOf("*")) + 1);
    return start + folder + (/\*\*|\//.test(name.slice(folder.length)) ? "*" : "");
  }
  const segments = name.split("/");
  const cutAt = segments.findIndex(
    (segment, at) => segment.includes("**") || (at === segments.length - 1 && /^[^*]+\*/.test(segment)),
  );
  const whole = segments.slice(0, cutAt < 0 ? undefined : cutAt).map((one) => (one.includes("*") ? "+" : one));
  return start + [...whole, ...(cutAt < 0 ? [] : [`${segments[cutAt]?.split("*")[0]}*`])].join("/");
}

/** A verb on the objects of one kind. A missing name stands for all of them. */
export interface Rule {
  /** Empty for the pod's or the context's own, and * for the whole cluster. */
  namespace: string;
  resource: string;
  verb: string;
  name?: string;
}

export function rulesOf({ options, permission, name, on, need }: Grant): Rule[] {
  const [verb = "", resource = `${options.kind ?? "secret"}s`] = permission.split(" on ");
  if (resource === "namespaces") return [{ namespace: "*", resource, verb }];
  const objectName = name.slice(name.indexOf("/") + 1);
  // RBAC cannot limit these verbs by name.
  const isNamed = on !== "store" && verb !== "create" && !objectName.includes("*");
  // A store that may reach any namespace has one watch for them all.
  return namespacesOf(options, need === "watch" && !Array.isArray(options.namespace) ? "*" : name).map((namespace) => ({
    namespace,
    resource,
    verb,
    name: isNamed ? objectName : undefined,
  }));
}

function namespacesOf({ namespace, namespaceSelector }: StoreOptions, name: string): string[] {
  if (namespace !== "*" && !Array.isArray(namespace) && !namespaceSelector) return [namespace ?? ""];
  const [first = ""] = name.split("/");
  if (!first.includes("*")) return [first];
  return Array.isArray(namespace) ? namespace.filter((one) => one.startsWith(first.split("*")[0] ?? "")) : ["*"];
}

function kubernetes(grants: Grant[], store: string): string {
  const keyOf = ({ namespace, resource, verb, name }: Rule) => JSON.stringify([namespace, resource, verb, name]);
  const all = new Map(grants.flatMap(rulesOf).map((rule) => [keyOf(rule), rule]));
  const isCovered = (rule: Rule) =>
    [{ namespace: "*" }, { name: undefined }, { namespace: "*", name: undefined }]
      .map((wider) => keyOf({ ...rule, ...wider }))
      .some((key) => key !== keyOf(rule) && all.has(key));
  const needed = [...all.values()].filter((rule) => !isCovered(rule));
  const name = `certcanon-${store.toLowerCase().replace(/[^a-z0-9]+/g, "-")}`;

  const roles = [...groupBy(needed, ({ namespace }) => [namespace])].map(([namespace, inNamespace]) => {
    const byVerb = [...groupBy(inNamespace, ({ resource, verb }) => [`${resource} ${verb}`]).values()].map((alike) => ({
      ...(alike[0] as Rule),
      names: distinct(alike.flatMap((rule) => rule.name ?? [])),
    }));
    const rules = [...groupBy(byVerb, ({ resource, names }) => [`${resource} ${names}`]).values()].map((alike) => {
      const [{ resource, names }] = alike as [(typeof byVerb)[number]];
      return {
        apiGroups: [resource === "leases" ? "coordination.k8s.io" : ""],
        resources: [resource],
        resourceNames: names.length ? names : undefined,
        verbs: distinct(alike.map(({ verb }) => verb)),
      };
    });
    const kind = namespace === "*" ? "ClusterRole" : "Role";
    const metadata = { name, namespace: (kind === "Role" && namespace) || undefined };
    // Kubernetes reads YAML 1.1, in which a name such as `no` needs quotes.
    return stringify({ apiVersion: "rbac.authorization.k8s.io/v1", kind, metadata, rules }, { version: "1.1" });
  });
  return roles.join("---\n");
}
