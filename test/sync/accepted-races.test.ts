import { describe, expect, test } from "vitest";
import {
  current,
  ERROR_PAGE,
  early,
  inPlaceStores,
  older,
  original,
  reexport,
  renewal,
  skip,
} from "../support/in-place.ts";
import { authority, bundleFormat, DAY } from "../support/pki.ts";
import { combined, project } from "../support/project.ts";

const { servers, adopted } = await inPlaceStores();
let count = 0;

describe.each(["gcp", "azure"])("without compare-and-swap, on %s", (type) => {
  test.each([false, true])("a renewal that our repair hid is taken up (we die before the mark: %s)", async (dies) => {
    const shop = await adopted(type);
    const { server } = shop;
    shop.put(reexport(current));
    let hasRaced = false;
    server.before = ({ operation, write }) => {
      if (hasRaced) return dies && write ? "deny" : undefined;
      hasRaced = ["AddSecretVersion", "SetSecret"].includes(operation);
      if (hasRaced) shop.put(reexport(renewal));
    };
    const raced = await shop.pass();
    expect(hasRaced).toBe(true);
    server.heal();
    expect([...raced.summary, ...(await shop.pass()).summary].filter((one) => one === "rotated")).toHaveLength(1);
    expect(shop.value()).toBe(combined(renewal));
  });

  test("so is one that the very first repair hid, when we die before the mark", async () => {
    const server = servers[type];
    const name = `raced${count++}`;
    const to = [{ secret: `cloud:${name}`, format: "combined", allowRaces: true }];
    const shop = project({ from: `cloud:${name}`, to }, {}, { cloud: server.config });
    server.put(name, original);
    beforeNextValue(server, () => {
      server.put(name, reexport(renewal));
      server.before = ({ write }) => (write ? "deny" : undefined);
    });
    await shop.sync();
    expect(server.current(name)).toBe(combined(current));
    server.heal();
    await shop.sync();
    expect(server.current(name)).toBe(combined(renewal));
  });

  test("an undo that lands after another replica has accepted a newer bundle is itself undone", async () => {
    const cas = ["A", "B", "C", "D"].map((subject) => authority(subject));
    const shop = await adopted(type, bundleFormat(...cas.slice(0, 3)), { kind: "bundle", format: "bundle" });
    beforeNextValue(shop.server, () => shop.job(bundleFormat(...cas)));
    await shop.job(ERROR_PAGE);
    await shop.pass();
    expect(shop.value()).toBe(bundleFormat(...cas));
  });
});

/** Runs `action` once, while the next write of a value is on its way. */
function beforeNextValue(server, action) {
  server.before = async ({ operation, name }) => {
    const isValue = /^(PutSecretValue|AddSecretVersion|SetSecret|WriteSecret|update secrets)$/.test(operation);
    if (!isValue || name.includes("certcanon-accepted")) return;
    server.before = undefined;
    await action();
  };
}

describe.each(Object.keys(servers))("a race on %s", (type) => {
  test("an undo that is on its way does not replace what an operator forces", async () => {
    const shop = await adopted(type);
    let forced = {};
    beforeNextValue(shop.server, async () => {
      forced = await shop.pass("--only", "shop", "--force");
    });
    await shop.job(combined(older));
    expect(forced.status).toBe(0);
    await shop.pass();
    expect(shop.value()).toBe(combined(older));
  });

  test("an early renewal is kept, though it came while the one before it was being written", async () => {
    const shop = await adopted(type);
    beforeNextValue(shop.server, () => shop.put(combined(early)));
    await shop.job(reexport(renewal));
    skip(3 * DAY);
    await shop.pass();
    expect(shop.value()).toBe(combined(early));
  });
});

test("a forced delivery survives an undo that lands between the operator's note and mark", async () => {
  const shop = await adopted("gcp");
  shop.put(combined(older));
  let writes = 0;
  shop.server.before = async ({ write }) => {
    if (!write || ++writes !== 2) return;
    shop.put(original);
    await shop.pass();
  };
  expect((await shop.pass("--only", "shop", "--force")).status).toBe(0);
  expect(shop.value()).toBe(combined(older));
});

test("a stale read does not end a run whose write has not been marked", async () => {
  const { aws } = servers;
  const name = `raced${count++}`;
  const to = [{ secret: `cloud:${name}`, format: "combined" }];
  const shop = project({ from: `cloud:${name}`, to }, {}, { cloud: aws.config });
  const first = aws.put(name, original);
  const { labels } = aws.secrets.get(name);
  aws.after = () => {
    if (labels.AWSCURRENT === first) return;
    aws.after = undefined;
    // Another replica's mark comes first, so ours fails.
    labels.CERTCANON_ACCEPTED = first;
    aws.inject("stale", 3, ({ operation }) => operation === "GetSecretValue");
  };
  await shop.sync();
  expect(labels.CERTCANON_ACCEPTED).toBe(labels.AWSCURRENT);
});

describe.each(Object.keys(servers))("a run on %s that is cut off", (type) => {
  /** Runs a pass whose writes are denied from the `step`th on. False once it has fewer. */
  async function cutAt(shop, step, ...flags) {
    let writes = 0;
    shop.server.before = ({ write }) => (write && ++writes >= step ? "deny" : undefined);
    await shop.pass(...flags);
    shop.server.heal();
    return writes >= step;
  }

  test("at any write never has a forced version undone", async () => {
    for (let step = 1, isCut = true; isCut; step++) {
      const shop = await adopted(type);
      await shop.job(reexport(older));
      isCut = await cutAt(shop, step, "--only", "shop", "--force");
      const wasWritten = shop.value() === combined(older);
      expect((await shop.pass()).status, `step ${step}`).toBe(0);
      if (wasWritten || !isCut) expect(shop.value(), `step ${step}`).toBe(combined(older));
    }
  });

  test("at any write loses no renewal that it wrote, though the job then stores junk", async () => {
    for (let step = 1, isCut = true; isCut; step++) {
      const shop = await adopted(type);
      shop.put(reexport(renewal));
      isCut = await cutAt(shop, step);
      if (shop.value() !== combined(renewal)) continue;
      await shop.job(ERROR_PAGE);
      expect(shop.value(), `step ${step}`).toBe(combined(renewal));
    }
  });
});
