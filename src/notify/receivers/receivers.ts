import type { OptionsOf, ReceiverOptions } from "../../config/notify.ts";
import type { Receiver, ReceiverContext } from "../receiver.ts";
import { atlantis } from "./atlantis.ts";
import { command } from "./command.ts";
import { github } from "./github.ts";
import { gitlab } from "./gitlab.ts";
import { slack } from "./slack.ts";
import { terraform } from "./terraform.ts";
import { webhook } from "./webhook.ts";

type Open<Type> = (options: OptionsOf<Type>, context: ReceiverContext) => Receiver;

/** Every type of receiver. Their options are in config/notify.ts. */
const RECEIVERS: { [Type in ReceiverOptions["type"]]: Open<Type> } = {
  webhook,
  slack,
  terraform,
  github,
  gitlab,
  atlantis,
  command,
};

export const openReceiver = (options: ReceiverOptions, context: ReceiverContext): Receiver =>
  (RECEIVERS[options.type] as Open<ReceiverOptions["type"]>)(options, context);
