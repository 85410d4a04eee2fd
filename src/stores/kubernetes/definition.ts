import * as z from "zod";
import { MIB } from "../../model/limits.ts";
import { defineStore } from "../definition.ts";
import { creating, tags, text, timeoutSeconds, url } from "../options.ts";
import { type NameRule, USUAL_TRAITS } from "../traits.ts";
import { parseSelector } from "./selector.ts";

const EVERY_NAMESPACE = "*";

const NAMESPACE = "[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?";
const NAME = String.raw`(?=.{1,253}$)[a-z0-9]([a-z0-9-]*[a-z0-9])?(\.[a-z0-9]([a-z0-9-]*[a-z0-9])?)*`;
const NAMESPACE_RULE = "up to 63 lower-case letters, digits and -";
const NAME_RULE = "up to 253 lower-case letters, digits, . and -, starting and ending with a letter or digit";

export const NAMESPACE_PATTERN = new RegExp(`^${NAMESPACE}$`);
const PLAIN_NAME: NameRule = { pattern: new RegExp(`^${NAME}$`), rule: NAME_RULE };
const QUALIFIED_NAME: NameRule = {
  pattern: new RegExp(`^${NAMESPACE}/${NAME}$`),
  rule: `NAMESPACE/NAME, where NAME has ${NAME_RULE}`,
};

const shape = z.strictObject({
  type: z.literal("kubernetes"),
  kind: z.enum(["secret", "configmap"]).optional().describe("ConfigMaps contain public material only."),
  namespace: z
    .union([text, z.array(text).min(1)])
    .optional()
    .describe('One namespace. With "*" or a list, names are NAMESPACE/NAME.'),
  namespaceSelector: text.optional().describe("A label selector that chooses namespaces."),
  selector: text.optional().describe("A label selector that limits what patterns match."),
  types: z
    .array(z.string().regex(/^[^\s,=\\]+$/, "expected the type of a Secret, such as kubernetes.io/tls"))
    .min(1)
    .optional()
    .describe("The types of Secret that patterns match."),
  watch: z.boolean().optional().describe("Lists and watches a store of one namespace too."),
  context: text.optional().describe("The kubeconfig's context, if not its current one."),
  endpoint: url.optional(),
  create: creating({ tags: tags.optional() }),
  timeoutSeconds,
});

export type KubernetesOptions = z.infer<typeof shape>;

export const hasNamespaces = ({ namespace, namespaceSelector }: KubernetesOptions): boolean =>
  namespace === EVERY_NAMESPACE || Array.isArray(namespace) || namespaceSelector !== undefined;

/** Such a store is read by listing, and the daemon watches it. Any other needs neither permission. */
export const isListed = (options: KubernetesOptions): boolean => hasNamespaces(options) || options.watch === true;

export const nameRuleOf = (options: KubernetesOptions): NameRule =>
  hasNamespaces(options) ? QUALIFIED_NAME : PLAIN_NAME;

function checkOptions(options: KubernetesOptions, context: z.RefinementCtx): void {
  const { kind, namespace = [], namespaceSelector, types, watch } = options;
  const reject = (key: string, message: string) => context.addIssue({ code: "custom", path: [key], message });

  if (namespace !== EVERY_NAMESPACE) {
    if (![namespace].flat().every((one) => NAMESPACE_PATTERN.test(one))) {
      reject("namespace", `expected "*" alone, or a namespace or a list of them, each of ${NAMESPACE_RULE}`);
    } else if (namespaceSelector && !Array.isArray(namespace)) {
      reject("namespaceSelector", 'it chooses among namespaces, so set namespace to "*" or a list');
    }
  }
  if (types && kind === "configmap") reject("types", "a ConfigMap has no type; use selector");
  if (watch === false && hasNamespaces(options)) reject("watch", "a store of several namespaces is always watched");
  if (!isListed(options)) return;
  for (const key of ["selector", "namespaceSelector"] as const) {
    const selector = options[key];
    if (selector && !parseSelector(selector)) reject(key, "expected a label selector, such as team=web,tier in (a,b)");
  }
}

export const kubernetes = defineStore({
  title: "Kubernetes",
  options: shape.superRefine(checkOptions),
  traits: {
    ...USUAL_TRAITS,
    valueType: "fields",
    storesBinary: true,
    maxBytes: MIB,
    name: PLAIN_NAME,
    fieldName: { pattern: /^[\w.-]{1,253}$/, rule: "the keys of a Secret contain letters, digits, dots, - and _ only" },
    // Kubernetes has no capitals, and "Shop" should not become "-hop".
    respell: (match) => match.toLowerCase().replace(/[^a-z0-9.-]/gu, "-"),
  },
  traitsWith: (options) => ({
    name: nameRuleOf(options),
    isPublic: options.kind === "configmap",
    hasNamespaces: hasNamespaces(options),
    namespaces: Array.isArray(options.namespace) ? options.namespace : undefined,
    watchesDestinations: isListed(options),
  }),
  // The id and a name join as a path does, so `web/a` of the cluster is known to be `a` of the namespace `web`.
  backendId(options) {
    const { type, endpoint, kind = "secret", context } = options;
    const cluster = JSON.stringify([type, endpoint, kind, ...(context ? [context] : [])]);
    return hasNamespaces(options) ? cluster : `${cluster}/${options.namespace ?? "(own)"}`;
  },
});
