import { WakeloopError } from "../../shared/base/errors.ts";
import { type Account, callGitHub, type GitHubAnswer, reasonOf } from "../../shared/channels/github/api.ts";
import { EVENTS } from "../../shared/channels/github/receiver.ts";
import type { Connector } from "./connector.ts";

type Hooks = { id: number; config: { url?: string } }[];

const REPOSITORY = /^(?:https?:\/\/[^/]+\/|git@[^:]+:)?([\w-]+\/(?!\.+\/?$)[\w.-]+?)(?:\.git)?\/?$/;

export const connector: Connector = {
  example: 'github({ token: secret("GITHUB_TOKEN"), webhookSecret: secret("GITHUB_WEBHOOK_SECRET") })',
  needsPerson: true,
  secrets: {
    token:
      "A classic personal access token of the agent's own account, with the repo scope (a fine-grained one works only if the account belongs to the organisation that owns the repository)",
  },

  async check(setup) {
    const answer = await callGitHub<Account>(setup, "/user");
    const { login } = answer.body;
    if (answer.status === 403) throw new Error(`${reasonOf(answer)}. The token must be an account's, not an app's`);
    if (login === undefined) throw new Error(reasonOf(answer));
    return `The agent answers when @${login} is mentioned. It ignores what that account writes, so do not use your own.`;
  },

  async register(setup) {
    const [, repository] = REPOSITORY.exec(await setup.ask("The repository, as OWNER/NAME:")) ?? [];
    if (repository === undefined)
      throw new WakeloopError("E_USAGE", "That is not a repository. Run it again, and give one such as octocat/hello.");
    const [path, url, events] = [`/repos/${repository}/hooks`, setup.webhookUrl, [...EVENTS.keys()]];
    const need = (answer: GitHubAnswer<unknown>): void => {
      if (answer.status < 300) return;
      if (![403, 404].includes(answer.status)) throw new Error(reasonOf(answer));
      throw new WakeloopError(
        "E_CONNECT",
        `${repository} does not exist, or the token may not manage its webhooks (${reasonOf(answer)}). Check the name, or ` +
          `have an admin add a webhook for ${url}, with the channel's webhook secret and these events: ${events.join(", ")}.`,
      );
    };

    const listed = await callGitHub(setup, `${path}?per_page=100`);
    need(listed);
    const hooks: Hooks = Array.isArray(listed.body) ? listed.body : [];
    const known = hooks.find(({ config }) => config.url === url);
    const hook = { active: true, events, config: { url, content_type: "json", secret: setup.secrets.webhookSecret } };
    need(await (known ? callGitHub(setup, `${path}/${known.id}`, hook, "PATCH") : callGitHub(setup, path, hook)));
    return `${known ? "Updated" : "Created"} the webhook of ${repository}, which now sends events to ${url}.`;
  },
};
