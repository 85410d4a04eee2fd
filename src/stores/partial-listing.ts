import { StoreError } from "../model/errors.ts";

/** Some parts of a store could not be listed, such as one namespace of several. The others need not wait for them. */
export class PartialListing extends StoreError {
  /** What the other parts contain. */
  readonly names: string[];
  /** The prefix of each part that failed. */
  readonly unlisted: string[];

  constructor(message: string, names: string[], unlisted: string[]) {
    super(message);
    this.names = names;
    this.unlisted = unlisted;
  }
}
