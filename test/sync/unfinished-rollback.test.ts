// A rollback of a certificate and a key in place, in two secrets, whose store stops taking writes halfway.
import { expect, test } from "vitest";
import { current, inPlaceStores, renewal, skip } from "../support/in-place.ts";
import { pems } from "../support/pki.ts";
import { issuing, project } from "../support/project.ts";
import { HOUR } from "../support/two-roots.ts";

const { aws } = (await inPlaceStores()).servers;
const partsOf = (leaf) => [pems(leaf, issuing), leaf.keyPem];
let count = 0;

test.each([0, HOUR])("a pass %i ms later ends with a pair, whichever call was the last", async (laterMs) => {
  const ends = new Set();
  for (let last = 1, isCutShort = true; isCutShort; last++) {
    const names = [`crt${count}`, `key${count++}`];
    const to = ["fullchain", "private_key"].map((format, index) => ({ secret: `cloud:${names[index]}`, format }));
    const shop = project({ from: to.map(({ secret }) => secret), to }, {}, { cloud: aws.config });
    const stored = () => names.map((name) => aws.current(name));
    for (const leaf of [current, renewal]) {
      for (const [index, part] of partsOf(leaf).entries()) aws.put(names[index], part);
      await shop.sync();
    }
    let writes = 0;
    aws.before = ({ write }) => write && ++writes > last && "deny";
    await shop.run("rollback", "--only", "shop");
    isCutShort = writes > last;
    aws.heal();
    const wasTorn = stored().filter((part) => partsOf(current).includes(part)).length === 1;

    skip(laterMs);
    const told = await shop.run("status");
    expect([told.status, told.stdout.includes("a rollback stopped")]).toEqual([Number(wasTorn), wasTorn]);
    const { stdout } = await shop.sync();
    const end = [current, renewal].find((leaf) => partsOf(leaf).join() === stored().join());
    expect(end, `after ${last} writes: ${stdout}`).toBeDefined();
    if (wasTorn) expect(end === current, `after ${last} writes`).toBe(true);
    expect((await shop.sync()).status, `after ${last} writes`).toBe(0);
    ends.add(wasTorn);
  }
  expect(ends).toContain(true);
});
