// https://docs.slack.dev/messaging/sending-messages-using-incoming-webhooks
import type { OptionsOf } from "../../config/notify.ts";
import { groupBy } from "../../model/group.ts";
import { printable } from "../../model/text.ts";
import { call, check } from "../http.ts";
import { type Notice, summaryOf } from "../notice.ts";
import type { Receiver, ReceiverContext } from "../receiver.ts";
import { escapeMarkup } from "../signed-request.ts";

/** A section may have 3,000 characters, and a message 50 sections. */
const MOST_CHARACTERS = 3000;
const MOST_SECTIONS = 20;
const CURES = {
  403: "The workspace forbids the post, or the webhook was revoked. Make a new one.",
  404: "The webhook or its channel is gone. Make a new one.",
  410: "Its channel is archived. Make a webhook for another.",
};

export const slack = (options: OptionsOf<"slack">, context: ReceiverContext): Receiver => ({
  takes: "sync",
  // An incoming webhook takes one message a second.
  spacingMs: 1000,
  joins: { from: 10, most: MOST_SECTIONS },
  async deliver(notices, signal) {
    const sections = [...groupBy(notices, (notice) => [topicOf(notice)]).values()].map(sectionOf);
    // Slack finds no mention, link or emoji in plain text. `text` is what a phone's notification shows.
    const body = JSON.stringify({
      text: escapeMarkup(sections[0] ?? ""),
      mrkdwn: false,
      parse: "none",
      unfurl_links: false,
      unfurl_media: false,
      blocks: sections.map((text) => ({ type: "section", text: { type: "plain_text", text, emoji: false } })),
    });
    const request = { url: await context.resolve(options.url), headers: {}, body };
    check(await call(context, request, signal), context.clock.now(), CURES);
  },
});

function topicOf({ id, data }: Notice): string {
  if (data.event === "summary") return "summary";
  return data.event === "written" ? `sync ${data.sync}` : id;
}

function sectionOf(notices: Notice[]): string {
  const [{ data }] = notices as [Notice];
  if (data.event === "summary") return `certcanon: ${summaryOf(notices).data.msg}`;
  const heading = `certcanon ${data.event.replace("_", " ")}, ${data.sync}`;
  const lines = [heading, ...notices.map((notice) => notice.data.msg)];
  const text = lines.map((line) => defuse(printable(line))).join("\n");
  if (escapeMarkup(text).length <= MOST_CHARACTERS) return text;
  // Escaping makes a character at most five.
  return `${text.slice(0, MOST_CHARACTERS / 5 - 1).replace(/[\ud800-\udbff]$/, "")}…`;
}

/** Wherever the text is copied or shown, nothing in it reads as a mention or an address. */
const defuse = (text: string): string =>
  text.replaceAll("<", "‹").replaceAll(">", "›").replaceAll("@", "(at)").replaceAll("://", "[:]//");
