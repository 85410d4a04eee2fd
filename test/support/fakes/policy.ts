// How each cloud decides whether a call is allowed. A server with no `policy` allows everything.
const matches = (pattern, text, flags = "") => {
  const source = pattern
    .replace(/[.+^${}()|[\]\\]/g, "\\$&")
    .replaceAll("*", ".*")
    .replaceAll("?", ".");
  return new RegExp(`^${source}$`, flags).test(text);
};

/** An IAM policy document. An action that takes no resource is asked with the resource "*". `context` has the condition keys. */
export function iamAllows(policy, action, resource, context = {}) {
  if (!policy) return true;
  const effects = [policy.Statement].flat().flatMap(({ Sid, Effect, Action, Resource, Condition = {}, ...unknown }) => {
    const { StringLike = {}, ...operators } = Condition;
    Object.assign(unknown, operators);
    if (Object.keys(unknown).length) throw new Error(`the test servers cannot judge ${Object.keys(unknown)} (${Sid})`);
    const hasAction = [Action].flat().some((pattern) => matches(pattern, action, "i"));
    const isMet = Object.entries(StringLike).every(
      ([key, patterns]) => key in context && [patterns].flat().some((pattern) => matches(pattern, context[key])),
    );
    return hasAction && isMet && [Resource].flat().some((pattern) => matches(pattern, resource)) ? [Effect] : [];
  });
  return effects.includes("Allow") && !effects.includes("Deny");
}

/** A Google custom role. It takes no wildcards. */
export const googleAllows = (role, permission) => !role || role.includedPermissions.includes(permission);

/** An Azure custom role. Key Vault's data plane goes by `DataActions` alone. */
export function azureAllows(role, action) {
  if (!role) return true;
  const isIn = (patterns = []) =>
    patterns.some((pattern) => matches(pattern, `Microsoft.KeyVault/vaults/${action}`, "i"));
  return isIn(role.DataActions) && !isIn(role.NotDataActions);
}
