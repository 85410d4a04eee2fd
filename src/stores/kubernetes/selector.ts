// Label selectors. One watch serves both patterns and named Secrets, so the server cannot apply the selector to it.

export type Labels = Record<string, string>;
type Requirement = (labels: Labels) => boolean;

const KEY = String.raw`(?:[a-z0-9][a-z0-9.-]*/)?[A-Za-z0-9](?:[\w.-]*[A-Za-z0-9])?`;
const VALUE = /^([A-Za-z0-9]([\w.-]{0,61}[A-Za-z0-9])?)?$/;
const PRESENCE = new RegExp(String.raw`^(!?)\s*(${KEY})$`);
const COMPARISON = new RegExp(String.raw`^(${KEY})\s*(==|=|!=|<|>)(.*)$`);
const MEMBERSHIP = new RegExp(String.raw`^(${KEY})\s+(in|notin)\s*\((.*)\)$`);
const COMMA_OUTSIDE_PARENTHESES = /,(?![^(]*\))/;

/** The test that a selector such as `team=web,tier in (a,b),!old` stands for. Undefined if it is not one. */
export function parseSelector(selector: string): Requirement | undefined {
  const requirements = selector.split(COMMA_OUTSIDE_PARENTHESES).map((text) => parseRequirement(text.trim()));
  if (!requirements.every((requirement) => requirement !== undefined)) return undefined;
  return (labels) => requirements.every((requirement) => requirement(labels));
}

function parseRequirement(text: string): Requirement | undefined {
  const [, not, present] = PRESENCE.exec(text) ?? [];
  if (present) return (labels) => Object.hasOwn(labels, present) === !not;

  const [, key, operator, operands = ""] = COMPARISON.exec(text) ?? MEMBERSHIP.exec(text) ?? [];
  const values = operands.split(",").map((value) => value.trim());
  if (!key || !values.every((value) => VALUE.test(value))) return undefined;
  if (operator === "<" || operator === ">") {
    if (!/^\s*\d+$/.test(operands)) return undefined;
    const sign = operator === "<" ? -1 : 1;
    return (labels) => /^\d+$/.test(labels[key] ?? "") && Math.sign(Number(labels[key]) - Number(operands)) === sign;
  }
  const isNegated = operator === "!=" || operator === "notin";
  return (labels) => values.some((value) => labels[key] === value) !== isNegated;
}
