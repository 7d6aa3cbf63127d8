import type { Agent } from "../../agent/define-agent.ts";
import { isAutomatic, type People } from "../../agent/people.ts";
import { familyOf } from "../../agent/subagents.ts";
import { isRecord } from "../../base/options.ts";
import { concealInResult } from "../../base/text/conceal.ts";
import type { Sender } from "../../engine/input.ts";
import { replacer, StandIns, withTexts } from "./stand-ins.ts";

export interface Private {
  secrets: Readonly<Record<string, string>>;
  /** Where the agent is reached, with which its links begin. */
  url?: string;
  /** The claims' values that the agent's code goes by, such as a plan. */
  keptClaims: ReadonlySet<string>;
}

const QUALIFIED = /^((?:stranger:)?[a-z][a-z\d-]*:)(.+)$/s;
/** The hash of a session's or a person's id, and the signature of a file's link or a callback's address. */
const HASH = /(?<=^|[^a-zA-Z\d]|\\[nrt])[\da-f]{32}(?![a-zA-Z\d])/g;
const SIGNED =
  /(?<=[?&](?:X-Amz-(?:Signature|Credential|Security-Token)|sig|signature|token|access_token)=)[\w%.~+/=-]+/gi;
const MESSAGE_IDS = ["id", "messageId", "messageIds", "editOf"];
const TIMES = ["exp", "iat", "nbf", "auth_time"];
/** Anything shorter would turn up in ordinary text by chance. */
const VALUE_CHARS_MIN = 4;
/** Claims that say who someone is, and so are replaced even where the agent's code goes by them. */
const PERSONAL_CLAIM =
  /^(sub|sid|oid|uid|upn)$|name|mail|phone|address|birth|picture|(customer|account|member|employee).?(id|number)|user(?!.?(role|type|plan|tier|group))/i;
const NAME_CLAIM = /^((given|family|middle|first|last|full|display|nick|user|preferred_user)_?)?name$/i;

/** Finds who is in some logs, and puts the same stand-in wherever one of their ids, names or claims is. */
export class Scrubber {
  readonly #private: Private;
  readonly #standIns: StandIns;
  readonly #vocabulary: string;
  /** What is replaced in any text. */
  readonly #words = new Map<string, string>();
  readonly #messageIds = new Map<string, string>();
  readonly #replace: (text: string) => string;

  constructor(agent: Agent, logs: unknown, given: Private) {
    this.#private = given;
    this.#standIns = new StandIns(JSON.stringify(logs));
    const schemas = familyOf(agent).map(({ tools, output }) => [
      tools.map(({ name, parameters }) => [name, parameters.json]),
      output?.json,
    ]);
    this.#vocabulary = JSON.stringify([schemas, "true", "false", "null", "model", "fallbackModel", "readingModel"]);
    for (const [name, { ids, claims }] of Object.entries(agent.people)) {
      this.#addName(name);
      for (const id of ids) this.#addPerson({ id });
      this.#addClaims(claims);
    }
    withTexts(logs, String, (name, field) => void this.#note(name, field));
    for (const value of Object.values(given.secrets))
      if (value.length >= VALUE_CHARS_MIN) this.#words.set(value, "[secret]");
    if (given.url) this.#words.set(given.url, "https://agent.example");
    this.#replace = replacer(this.#words, (found) => found.length > 2 && !this.#isVocabulary(found));
  }

  standInOf(value: string): string | undefined {
    return this.#standIns.known(value);
  }

  /** For a name in `people`, or an id, without its channel. */
  person(id: string): string {
    return this.#standIns.of(QUALIFIED.exec(id)?.[2] ?? id, "person");
  }

  readonly text = (text: string): string =>
    this.#replace(concealInResult(text, this.#private.secrets))
      .replace(HASH, (hash) => this.#standIns.of(hash, "hash"))
      .replace(SIGNED, (signature) => this.#standIns.of(signature, "signed"));

  /** For anyone's JSON, with its keys and numbers. */
  json<Value>(value: Value): Value {
    return withTexts({ value }, this.text).value;
  }

  /** Both ways as JSON. */
  claims(json: string): string {
    return JSON.stringify(JSON.parse(json), (key, value) => {
      if (!isClaimValue(key, value)) return value;
      if (this.#private.keptClaims.has(String(value))) return this.json(value);
      const standIn = this.#standIns.of(String(value), "claim");
      return typeof value === "number" ? Number(standIn) : standIn;
    });
  }

  /** For logs, whose own words stay. */
  scrub<Value>(value: Value): Value {
    let digests = 0;
    return withTexts(value, this.text, (name, field) => {
      // A provider's reasoning and a platform's handle on a reply are of no use to a replay, and may hold anything.
      if (name === "opaque" || name === "detail" || name === "part") return { value: undefined };
      if (isSender(name, field)) return { value: this.#sender(field) };
      if (typeof field !== "string") return undefined;
      // Anyone could test a guess against a digest.
      if (name === "digest") return { value: `#${++digests}` };
      if (name === "target") return { value: field && this.#standIns.of(field, "chat") };
      return MESSAGE_IDS.includes(name) && this.#messageIds.has(field)
        ? { value: this.#messageIds.get(field) }
        : undefined;
    });
  }

  #sender({ id, name, claims }: Sender): Sender {
    return {
      id: this.text(id),
      name: name && this.#standIns.of(name, "name"),
      claims: claims && this.claims(claims),
    };
  }

  #note(name: string, field: unknown): void {
    if (isSender(name, field)) this.#addPerson(field);
    if (isRecord(field) && (name === "message" || name === "post") && typeof field.id === "string")
      this.#addMessage(field.id);
    if (typeof field !== "string") return;
    if (MESSAGE_IDS.includes(name) && name !== "id") this.#addMessage(field);
    if (name === "approvers") this.#addPerson({ id: field });
    if (name === "target") this.#addChat(field);
    if (name === "session" || name === "from" || name === "parent") this.#addChat(this.#addQualified(field, "chat"));
  }

  /** WhatsApp's holds the sender's number. */
  #addMessage(id: string): void {
    if (!this.#messageIds.has(id)) this.#messageIds.set(id, `message-${this.#messageIds.size + 1}`);
  }

  #addPerson({ id, name, claims }: Sender): void {
    const own = this.#addQualified(id, "person");
    if (own.length >= (/^\d+$/.test(own) ? VALUE_CHARS_MIN : 2)) this.#addWord(own, "person");
    if (name) this.#addName(name);
    this.#addClaims(JSON.parse(claims ?? "{}"));
  }

  #addName(name: string): void {
    const parts = name.split(/\s+/).filter((part) => part.length > 2);
    for (const each of name.length > 1 ? [name, ...parts] : []) this.#addWord(each, "person");
  }

  #addClaims(claims: unknown): void {
    for (const value of claimValues(claims))
      if (value.length >= VALUE_CHARS_MIN && !this.#private.keptClaims.has(value)) this.#addWord(value, "claim");
    for (const name of valuesUnder(NAME_CLAIM, claims)) if (!this.#private.keptClaims.has(name)) this.#addName(name);
  }

  /** One that is an ordinary word, such as "support", is replaced only where it names the chat. */
  #addChat(id: string): void {
    for (const part of [id, ...id.split(/[:/]/)])
      if (part.length >= VALUE_CHARS_MIN && /[\d@]/.test(part)) this.#addWord(part, "chat");
  }

  /** Gives what follows the channel's name. */
  #addQualified(id: string, noun: string): string {
    const [, channel, own] = (!isAutomatic(id) && QUALIFIED.exec(id)) || [];
    if (own !== undefined) this.#words.set(id, channel + this.#standIns.of(own, noun));
    return own ?? "";
  }

  #addWord(word: string, noun: string): void {
    const standIn = this.#standIns.of(word, noun);
    for (const each of [word, word.toLowerCase(), word.charAt(0).toUpperCase() + word.slice(1)]) {
      const isTaken = each !== word && this.#words.has(each);
      if (!isTaken && !this.#isVocabulary(each)) this.#words.set(each, standIn);
    }
  }

  /** A word of the tools' schemas stays, since calls would not validate without it. */
  #isVocabulary(word: string): boolean {
    return this.#vocabulary.includes(JSON.stringify(word));
  }
}

function isSender(name: string, field: unknown): field is Sender {
  return (name === "sender" || name === "by") && isRecord(field) && typeof field.id === "string";
}

function isClaimValue(key: string, value: unknown): value is string | number {
  if (typeof value === "string") return value !== "";
  return Number.isInteger(value) && String(value).length >= VALUE_CHARS_MIN && !TIMES.includes(key);
}

export function claimValues(claims: unknown, key = ""): string[] {
  if (isClaimValue(key, claims)) return [String(claims)];
  if (typeof claims !== "object" || claims === null) return [];
  return Object.entries(claims).flatMap(([name, value]) => claimValues(value, name));
}

/** Those that say who someone is, and not what they may do. */
export function personalValues(claims: unknown): string[] {
  return [...valuesUnder(PERSONAL_CLAIM, claims), ...claimValues(claims).filter((value) => value.includes("@"))];
}

function valuesUnder(keys: RegExp, claims: unknown): string[] {
  if (typeof claims !== "object" || claims === null) return [];
  return Object.entries(claims).flatMap(([key, value]) =>
    keys.test(key) ? claimValues(value) : valuesUnder(keys, value),
  );
}

/** All that `people` says of anyone, in the pieces that get stand-ins. */
export function wordsOf(people: People): string[] {
  const words = Object.entries(people).flatMap(([name, { ids, claims }]) => [
    ...[name, ...name.split(/\s+/)],
    ...ids.map((id) => QUALIFIED.exec(id)?.[2] ?? id),
    ...claimValues(claims),
  ]);
  return [...new Set(words)];
}
