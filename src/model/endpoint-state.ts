/** Worst first. A wrong certificate is certain, while no answer may be the fault of our own network. */
const STATES = ["stale", "incomplete_chain", "unreachable", "current"] as const;

export type EndpointState = (typeof STATES)[number];

/** Takes at least one. */
export const worstOf = <Checked extends { state: EndpointState }>(all: Checked[]): Checked =>
  all.reduce((worst, one) => (STATES.indexOf(one.state) < STATES.indexOf(worst.state) ? one : worst));
