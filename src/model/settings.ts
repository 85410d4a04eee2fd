// A secret's field may be one setting, or text that has many: Java properties, a .env file, YAML, JSON or XML.

const NAME = /(?<![\w.-])([\w.-]{1,200})["']?[ \t]{0,40}[:=][ \t]{0,40}(["']?)/g;
const LONGEST_VALUE = 300;
/** Text with more is data. */
const MOST_SETTINGS = 1000;

export interface Setting {
  /** Its name within the text; undefined where the whole field is the setting. */
  key?: string;
  value: string;
  /** Where the value starts in the text. */
  index: number;
}

/** The text as one setting, and then those in it whose names are wanted. */
export function settingsIn(text: string, isWanted: (key: string) => boolean): Setting[] {
  const whole = text.trim();
  const settings: Setting[] = whole.length > LONGEST_VALUE ? [] : [{ value: whole, index: text.indexOf(whole) }];
  for (const { 0: name, 1: key = "", 2: quote = "", index: start } of text.matchAll(NAME)) {
    if (!isWanted(key)) continue;
    const index = start + name.length;
    const [rest = ""] = text.slice(index, index + LONGEST_VALUE).split(/[\r\n]/);
    const startsLine = /(^|[\r\n])[ \t]*$/.test(text.slice(Math.max(0, start - LONGEST_VALUE), start));
    // A setting that has a line to itself may have spaces in its value, but a command's options share one.
    const [value = ""] = rest.split(quote || (startsLine && !key.startsWith("-") ? /\s#/ : /[\s,;"']/));
    settings.push({ key, value: value.trimEnd(), index });
    if (settings.length > MOST_SETTINGS) return [];
  }
  return settings;
}

/** The same setting in another version of its field. A name may be there several times, as in nested YAML. */
export function counterpartOf(setting: Setting, own: Setting[], others: Setting[]): Setting | undefined {
  const hasKey = ({ key }: Setting) => key === setting.key;
  return others.filter(hasKey)[own.filter(hasKey).indexOf(setting)];
}
