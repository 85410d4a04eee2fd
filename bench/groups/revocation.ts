import { once } from "node:events";
import { createServer } from "node:http";
import { join } from "node:path";
import { authority, issue, pems, revocationList } from "../../test/support/pki.ts";
import { put, scratch } from "../fleet.ts";
import { idleSync, MAIN, node, sideBySide } from "../processes.ts";
import { ms, report } from "../report.ts";

const ENTRIES = 300_000;
const LEAVES = 100;

export async function run() {
  const issuing = authority("Bench Issuing CA", authority("Bench Root"));
  const { der } = revocationList(issuing, [], { filler: ENTRIES });
  let requests = 0;
  const server = createServer((_request, response) => {
    requests++;
    response.end(der);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const crlUrl = `http://127.0.0.1:${server.address().port}/1.crl`;

  const folder = join(scratch, "revocation");
  for (let number = 0; number < LEAVES; number++) {
    const leaf = issue(`site${number}.example.test`, issuing, { crlUrl });
    put(folder, `drops/site${number}/site.pem`, pems(leaf, issuing) + leaf.keyPem);
  }
  const stores = { drops: { type: "file", root: "drops" }, out: { type: "file", root: "out" } };
  const sync = { name: "{name}", from: "drops:{name}", to: [{ secret: "out:{name}" }], checkRevocation: "127.0.0.1" };
  put(folder, "certcanon.yaml", JSON.stringify({ stores, syncs: [sync] }));
  const config = join(folder, "certcanon.yaml");
  await node(MAIN, "sync", "-c", config);

  requests = 0;
  const rounds = 3;
  // A warning would be a second line, which `idleSync` does not take.
  const [pass] = await sideBySide(rounds, () => idleSync(config, LEAVES));
  server.close();
  const work = `a pass over ${LEAVES} leaves that name a CRL of ${ENTRIES.toLocaleString("en-US")} entries`;
  report(work, ms(pass.ms), "under 2,000 ms", pass.ms < 2000);
  report(work, `${pass.mb.toFixed(0)} MB`, "under 200", pass.mb < 200);
  report(work, `${requests / rounds} request`, "1", requests === rounds);
}
