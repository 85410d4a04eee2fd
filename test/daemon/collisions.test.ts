import { rmSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { eventually, renewals, startDaemon } from "../support/daemon.ts";

const [first, second, third] = renewals("shop.example.test");

test.each(["{team}-{name}", "{team}.{name}"])(
  "a collision of syncs named %s is told when a match makes it, and ends when either goes",
  async (name) => {
    const pattern = { name, from: "drops:{team}/{name}.pem", to: [{ secret: "out:{team}-{name}" }] };
    const daemon = await startDaemon({ syncs: [pattern] }, { files: { "drops/u-v/w.pem": first.drop } });
    daemon.write({ "drops/u/v-w.pem": second.drop });
    const { msg } = await daemon.logged("refused", { code: "name_collision" });
    expect(msg).toContain("drops:u-v/w.pem");
    expect(msg).toContain("drops:u/v-w.pem");
    expect(daemon.stored("u-v-w")).toBe(first.json);

    rmSync(join(daemon.folder, "drops/u-v"), { recursive: true });
    await eventually(() => expect(daemon.stored("u-v-w")).toBe(second.json));
    daemon.write({ "drops/u/v-w.pem": third.drop });
    await eventually(() => expect(daemon.stored("u-v-w")).toBe(third.json));
  },
);
