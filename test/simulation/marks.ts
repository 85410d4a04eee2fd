// Finds the accepted version of a secret in its store, without the product's code.

const nameOf = (part) => `certcanon-accepted${part ? `-${part}` : ""}`;

/** The highest N among the names PREFIX.N. */
function highestAfter(prefix, names) {
  const numbers = names.filter((name) => name.startsWith(`${prefix}.`)).map((name) => Number(name.split(".").at(-1)));
  return numbers.length ? Math.max(...numbers) : undefined;
}

/** A mark's text is LAYOUT_VERSION_DELIVERY_NOTE. */
const versionIn = (text) => text?.split("_")[1];

/** On AWS and Google, this is the label and the alias that Terraform reads. */
const FINDERS = {
  aws({ secrets }, name, part) {
    const { labels, versions } = secrets.get(name);
    const version = labels[`CERTCANON_ACCEPTED${part ? `_${part}` : ""}`];
    return version && { version, value: versions.get(version).SecretString };
  },

  gcp(server, name, part) {
    const number = server.aliases(name)[nameOf(part)];
    return number && { version: `${number}`, value: server.versions(name)[number - 1] };
  },

  azure({ secrets }, name, part) {
    const found = secrets.get(name).versions.findLast(({ id, tags }) => versionIn(tags?.[nameOf(part)]) === id);
    return found && { version: found.id, value: found.value };
  },

  vault({ secrets }, name, part) {
    const { customMetadata, versions } = secrets.get(name);
    const number = highestAfter(nameOf(part), Object.keys(customMetadata ?? {}));
    return number && { version: `${number}`, value: JSON.stringify(versions[number - 1].data) };
  },

  kubernetes(server, name, part) {
    const companion = server.fields(`${name}.${nameOf(part)}`);
    if (!companion) return undefined;
    const fields = Object.entries(companion)
      .filter(([key]) => key.startsWith("accepted."))
      .map(([key, bytes]) => [key.slice("accepted.".length), `${bytes}`]);
    return { version: versionIn(`${companion.mark}`), value: JSON.stringify(Object.fromEntries(fields)) };
  },

  file(folder, name, part) {
    const [archive, prefix] = [`.versions/${name}`, `.accepted${part ? `-${part}` : ""}`];
    const generation = highestAfter(prefix, folder.entries(archive));
    const version = generation && versionIn(folder.current(`${archive}/${prefix}.${generation}`));
    return version && { version, value: folder.current(`${archive}/${version}`) };
  },
};

/** Gives `{ version, value }`, with the value as `world.stateOf` gives it; undefined while there is no mark. */
export const acceptedVersionOf = (world, { store, name, markPart }) =>
  FINDERS[store](world.storesOf("A")[store], name, markPart);
