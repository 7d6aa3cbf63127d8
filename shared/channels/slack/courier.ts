import type { ActionsBlock, MarkdownBlock } from "@slack/types";
import type { Courier, CourierContext, OutgoingPart } from "../../agent/courier.ts";
import { callApi, downloadFrom, failureByStatus, ifAvailable } from "../api.ts";
import { seal, unseal } from "../seal.ts";
import { detailOf, placeOf } from "./address.ts";
import { callSlack, HOSTS, isSlacks, reasonOf, resultOf } from "./api.ts";
import { clearPreview, NO_UNFURL, preview, setStatus } from "./preview.ts";
import { split } from "./render.ts";
import { lookBack } from "./thread.ts";
import { sendFile } from "./upload.ts";
import { mentionsIn, nameOf, type User, userOf, usersOf, withNames } from "./users.ts";

/** The start of escaped text, with no entity cut in two. */
const NOTIFICATION = /^(?:&\w+;|.){1,150}/su;

export const courier: Courier = {
  split,

  async send(part, ctx) {
    const message = { ...contentOf(part), mrkdwn: false, ...NO_UNFURL };
    const answer = await callSlack(ctx, "chat.postMessage", { ...placeOf(part.to.target), ...message });
    const responseUrl = unseal(detailOf(part.to).responseUrl ?? "", ctx.secrets.token ?? "") ?? "";
    const isOutside = ["not_in_channel", "channel_not_found"].includes(answer.body.error ?? "");
    if (!isOutside || !isSlacks(responseUrl, ctx)) return resultOf(answer);

    const direct = await callApi(responseUrl, { body: { ...message, replace_original: false }, signal: ctx.signal });
    if (direct.status === 200) return { kind: "sent" };
    return failureByStatus(direct, `${reasonOf(answer)}. Invite the bot to the channel.`);
  },

  sendFile,

  async resolve(message, ctx) {
    const [{ id, workspace }, detail] = [message.sender, detailOf(message)];
    const found = await usersOf([id, ...mentionsIn(message.text)], ctx);
    const team = workspace ?? found.get(id)?.team_id;
    const responseUrl = detail.responseUrl && seal(detail.responseUrl, ctx.secrets.token ?? "");
    return {
      ...message,
      sender: { id, name: nameOf(found.get(id)), workspace },
      text: withNames(message.text, found),
      detail: JSON.stringify({ ...detail, team, responseUrl }),
    };
  },

  lookBack,

  workspaceOf: async (id, ctx) => (await userOf(id, ctx))?.team_id,

  hasAliasIn: async () => false,

  /** Not by `userOf`, which remembers. */
  async isMember({ ids: [id = ""] }, workspace, ctx) {
    const answer = await callSlack<{ user: User }>(ctx, `users.info?${new URLSearchParams({ user: id })}`);
    const { user, error } = answer.body;
    if (error === "user_not_found") return false;
    if (user === undefined) throw new Error(reasonOf(answer));
    return !user.deleted && [user.team_id, ...(user.enterprise_user?.teams ?? [])].includes(workspace);
  },

  async reach({ kind, id }, ctx) {
    if (kind === "conversation") {
      await checkPlace(id, ctx);
      return { conversation: id, target: id, isGroup: !id.startsWith("D") };
    }
    const answer = await callSlack<{ channel: { id: string } }>(ctx, "conversations.open", { users: id });
    if (answer.body.channel === undefined) throw new Error(reasonOf(answer));
    return { conversation: answer.body.channel.id, target: answer.body.channel.id };
  },

  async download(ref, ctx) {
    const url = URL.canParse(ref) ? ref : await fileUrlOf(ref, ctx);
    const response = await downloadFrom(url, HOSTS, ctx, { authorization: `Bearer ${ctx.secrets.token}` });
    // A file that is itself a web page comes with its name.
    const isPage = response.headers.get("content-type")?.includes("text/html");
    if (!response.ok || !isPage || response.headers.has("content-disposition")) return response;
    await response.body?.cancel();
    throw new Error("Slack sent its login page: the app may lack the files:read scope");
  },

  typing: (to, ctx) => setStatus(to, "processing", ctx),
  stopTyping: (to, ctx) => setStatus(to, "active", ctx),

  preview,
  clearPreview,
};

/** Throws if Slack says that the bot cannot write there. It would take a thread that does not exist for the channel. */
async function checkPlace(conversation: string, ctx: CourierContext): Promise<void> {
  if (!/^[^/\s]+(\/\d+\.\d+)?$/.test(conversation))
    throw new Error("A Slack conversation is CHANNEL_ID or CHANNEL_ID/THREAD_TS");
  const { channel, thread_ts: ts } = placeOf(conversation);
  // A post may also name a channel or a person, which cannot be looked up like this.
  if (!/^[CDG][A-Z\d]+$/.test(channel)) return;
  const query = new URLSearchParams({ channel, ...(ts && { ts }), limit: "1" });
  const answer = await ifAvailable(ctx, (brief) =>
    callSlack(brief, `conversations.${ts ? "replies" : "history"}?${query}`),
  );
  const error = answer?.body.error ?? "";
  const isOutside = error === "not_in_channel" && !answer?.headers.get("x-oauth-scopes")?.includes("chat:write.public");
  if (answer && (isOutside || /^(channel|thread)_not_found$/.test(error)))
    throw new Error(`${reasonOf(answer)}. Check the id, and invite the bot to the channel`);
}

function contentOf({ text, isPlain, buttons }: OutgoingPart): object {
  const elements = buttons.map(({ label, value }, index): ActionsBlock["elements"][number] => ({
    type: "button",
    action_id: `answer_${index}`,
    text: { type: "plain_text", text: label },
    value,
  }));
  const actions: ActionsBlock[] = elements.length === 0 ? [] : [{ type: "actions", elements }];
  // Blocks would hide `text`, but those of an attachment stand below it.
  if (isPlain) return { text, attachments: actions.length === 0 ? undefined : [{ blocks: actions }] };
  const body: MarkdownBlock = { type: "markdown", text };
  return { text: NOTIFICATION.exec(split(text)[0]?.plain ?? "")?.[0], blocks: [body, ...actions] };
}

async function fileUrlOf(file: string, ctx: CourierContext): Promise<string> {
  const answer = await callSlack<{ file: { url_private?: string } }>(
    ctx,
    `files.info?${new URLSearchParams({ file })}`,
  );
  const url = answer.body.file?.url_private;
  if (url === undefined) throw new Error(reasonOf(answer));
  return url;
}
