import type { Destination } from "../../config/sync.ts";
import type { Traits } from "../../stores/traits.ts";
import { certificateDriver } from "./certificate-driver.ts";
import type { DestinationDriver } from "./driver.ts";
import { secretDriver } from "./secret-driver.ts";

const DRIVERS: Record<Traits["holds"], DestinationDriver> = {
  bytes: secretDriver,
  fields: secretDriver,
  certificate: certificateDriver,
};

export const driverOf = ({ secret }: Destination): DestinationDriver => DRIVERS[secret.store.traits.holds];
