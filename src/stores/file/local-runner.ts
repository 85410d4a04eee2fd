import type { FileOptions } from "./definition.ts";
import type { Flush } from "./durable.ts";
import { operationsOn, type Runner } from "./operations.ts";
import { DropWatch } from "./watch.ts";

/** Works on the calling thread, which a slow file system then blocks. */
export function localRunner(options: FileOptions, flush: Flush): Runner {
  const operations = operationsOn(options, flush);
  const watch = new DropWatch(options);
  return {
    run: async (operation, ...args) => Reflect.apply(operations[operation], undefined, args),
    watch: (target, listener) => watch.add(target, listener),
    close: async () => watch.close(),
  };
}
