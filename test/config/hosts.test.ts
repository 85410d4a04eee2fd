import { expect, test } from "vitest";
import { hostList, toHostGlob } from "../../src/config/hosts.ts";
import { listedUrl } from "../../src/sync/issuers/addresses.ts";
import { project } from "../support/project.ts";

const listed = (glob, address) => listedUrl(address, hostList([toHostGlob(glob)]));

test.each([
  ["*.ca.test", "http://crt.ca.test/a.crt"],
  ["*.ca.test", "https://a.b.ca.test:8443/"],
  ["*.CA.test.", "HTTP://CRT.ca.TEST./"],
  ["crt?.ca.test", "http://crt3.ca.test/"],
  ["bücher.test", "http://xn--bcher-kva.test/"],
  ["127.0.0.1", "http://0x7f.1/"],
  ["127.0.0.*", "http://2130706433/"],
  ["0:0:0:0:0:0:0:1", "http://[::1]:81/"],
  ["[::1]", "http://[0::1]/"],
  ["*", "http://[::1]/"],
])("%s lists %s", (glob, address) => {
  expect(listed(glob, address)).toBeDefined();
});

test.each([
  ["*.ca.test", "http://ca.test/"],
  ["*.ca.test", "http://crt.ca.test.other.test/"],
  ["*.ca.test", "http://crt.caxtest/"],
  ["*.ca.test", "http://other.test/crt.ca.test"],
  ["*.ca.test", "http://crt.ca.test@other.test/"],
  ["*.ca.test", "http://other.test\\@crt.ca.test/"],
  ["*.ca.test", "http://other.test#.ca.test"],
  ["*.ca.test", "ldap://crt.ca.test/"],
  ["*", "file:///ca.crt"],
  ["*", "crt.ca.test/a.crt"],
  ["127.0.0.*", "http://127.0.0.1.other.test/"],
  ["*.*", "http://2130706433/"],
  ["127.0.0.1", "http://[::ffff:127.0.0.1]/"],
  ["localhost", "http://127.0.0.1/"],
])("%s does not list %s", (glob, address) => {
  expect(listed(glob, address)).toBeUndefined();
});

test.each([
  [{ fetchIssuers: "http://crt.ca.test" }, "no scheme, port or path"],
  [{ fetchIssuers: ["crt.ca.test:80"] }, "no scheme, port or path"],
  [{ fetchIssuers: ["!crt.ca.test"] }, "must be a host name"],
  [{ fetchIssuers: ["ca.test"], kind: "bundle" }, "applies to kind certificate only"],
  [{ serves: [{ address: "https://shop.test" }] }, "must be HOST:PORT"],
  [{ serves: [{ address: "shop.test:70000" }] }, "must be HOST:PORT"],
  [{ serves: [{ address: "::1" }] }, "must be HOST:PORT"],
  [{ serves: [{ address: "shop.test", serverName: "127.0.0.1" }] }, "must be a host name"],
  [{ serves: [{ address: "{name}.test" }] }, "must hold {name}"],
  [{ serves: [{ address: "shop.test" }], kind: "bundle" }, "needs a destination that has a leaf"],
  [{ graceMinutes: 5 }, "applies only with `serves`"],
])("%j is a config error", async (sync, message) => {
  const { status, stderr } = await project(sync).run("validate");
  expect(stderr).toContain(message);
  expect(status).toBe(2);
});
