import type { Destination } from "../../config/sync.ts";
import { isFault } from "../../model/fault.ts";
import type { Traits } from "../../stores/traits.ts";
import { certificateDriver } from "./certificate-driver.ts";
import {
  type DestinationDriver,
  type DestinationInput,
  type InspectOptions,
  type StoredValue,
  storedOf,
} from "./driver.ts";
import { secretDriver } from "./secret-driver.ts";

const DRIVERS: Record<Traits["valueType"], DestinationDriver> = {
  bytes: secretDriver,
  fields: secretDriver,
  certificate: certificateDriver,
};

export const driverOf = ({ secret }: Destination): DestinationDriver => DRIVERS[secret.store.traits.valueType];

/** What a destination has stored. One that could not be read shows nothing. */
export async function storedValuesOf({ state }: DestinationInput, options: InspectOptions): Promise<StoredValue[]> {
  return isFault(state) ? [] : driverOf(state.destination).inspect({ ...state, snapshot: storedOf(state) }, options);
}
