// https://docs.slack.dev/messaging/sending-messages-using-incoming-webhooks
import type { OptionsOf } from "../../config/notify.ts";
import { groupBy } from "../../model/group.ts";
import { printable } from "../../model/text.ts";
import { call, check } from "../http.ts";
import { chatText, escapeMarkup, type Notice } from "../notice.ts";
import type { Receiver, ReceiverContext } from "../receiver.ts";

const MOST_SECTIONS = 50;
const SECTION_CHARACTERS = 3000;
/** Slack documents no limit for all blocks together, but rejects them from about 13,000 characters on. */
const MOST_BLOCK_BYTES = 10_000;
const MOST_LINES = 10;
const FIXES = {
  403: "The workspace forbids the post, or the webhook was revoked. Make a new one.",
  404: "The webhook or its channel is gone. Make a new one.",
  410: "Its channel is archived. Make a webhook for another.",
};

export const slack = (options: OptionsOf<"slack">, context: ReceiverContext): Receiver => ({
  takes: "sync",
  isChat: true,
  // An incoming webhook takes one message a second.
  spacingMs: 1000,
  fits(notices) {
    const blocks = blocksOf(notices);
    return blocks.length <= MOST_SECTIONS && Buffer.byteLength(JSON.stringify(blocks)) <= MOST_BLOCK_BYTES;
  },
  async deliver(notices, signal) {
    const blocks = blocksOf(notices);
    // Slack finds no mention, link or emoji in plain text. `text` is what a phone's notification shows.
    const body = JSON.stringify({
      text: escapeMarkup(blocks[0]?.text.text ?? ""),
      mrkdwn: false,
      parse: "none",
      unfurl_links: false,
      unfurl_media: false,
      blocks,
    });
    const request = { url: await context.resolve(options.url), headers: {}, body };
    check(await call(context, request, signal), context.clock.now(), FIXES);
  },
});

/** One section for each problem, and one for each sync that was written. */
function blocksOf(notices: Notice[]) {
  const topics = groupBy(notices, ({ id, data }) => [data.event === "written" ? `sync ${data.sync}` : id]);
  return [...topics.values()].map((topic) => ({
    type: "section",
    text: { type: "plain_text", text: sectionOf(topic), emoji: false },
  }));
}

function sectionOf(notices: Notice[]): string {
  const { event, sync } = (notices[0] as Notice).data;
  const heading = `certcanon ${event.replace("_", " ")}${sync === undefined ? "" : `, ${printable(sync)}`}`;
  const more = notices.length > MOST_LINES ? [`${notices.length} writes, of which these are the last:`] : [];
  const text = [heading, ...more, ...notices.slice(-MOST_LINES).map(chatText)].map(withoutMentions).join("\n");
  if (escapeMarkup(text).length <= SECTION_CHARACTERS) return text;
  let end = SECTION_CHARACTERS - 1;
  while (escapeMarkup(text.slice(0, end)).length >= SECTION_CHARACTERS) end -= 100;
  return `${text.slice(0, end).replace(/[\ud800-\udbff]$/, "")}…`;
}

/** Wherever the text is copied or shown, nothing in it reads as a mention or an address. */
const withoutMentions = (text: string): string =>
  text.replaceAll("<", "‹").replaceAll(">", "›").replaceAll("@", "(at)").replaceAll("://", "[:]//");
