/** A variable of `.env` that a template's agent needs. */
export interface Variable {
  name: string;
  /** The comment above it. */
  about: string;
  /** Whether any long random text will do, so that `init` can make one up. */
  isRandom?: boolean;
  /** A value that lets the agent start, until its owner has a real one. */
  sample?: string;
}

export interface Template {
  summary: string;
  variables: Variable[];
  /** What to type first, with no key. The demo model calls a tool that a message names. */
  tries: string[];
  /** How to serve it, where `wakeloop dev` alone will not do. */
  serving?: { title: string; commands: string[] };
  /** Whether its tools read this folder's git changes. */
  needsGit?: boolean;
  /** Files of the example that serve only this repository. */
  omits?: string[];
}

const TOKEN: Variable = {
  name: "WAKELOOP_TOKEN",
  about: 'What callers of the http channel send as "Authorization: Bearer". Any long random text.',
  isRandom: true,
};

/** `reviewer.ts` writes this one. Every other template is the folder of its name in examples/. */
export const DEFAULT_TEMPLATE = "reviewer";

export const TEMPLATES = {
  [DEFAULT_TEMPLATE]: {
    summary: "writes commit messages for this folder's git changes (the default)",
    variables: [TOKEN],
    tries: ['wakeloop run "Write a commit message for my changes."'],
    needsGit: true,
  },
  assistant: {
    summary: "the smallest agent, with one tool of its own",
    variables: [TOKEN],
    tries: ['wakeloop run "Use current_time to tell me the time."'],
  },
  support: {
    summary: "helps a shop's customers, with a help centre, refunds and staff",
    variables: [TOKEN],
    tries: ['wakeloop run "Use list_orders to find what I ordered."'],
    // It puts a fake in the place of OPENAI_BASE_URL, and an agent that names a provider would ask the real one.
    omits: ["evals.test.ts"],
  },
  "on-call": {
    summary: "is woken by alarms, and rolls a deploy back once you approve",
    variables: [
      TOKEN,
      {
        name: "ALERTS_SECRET",
        about: 'What your monitoring sends to /triggers/alerts as "Authorization: Bearer". Any long random text.',
        isRandom: true,
      },
    ],
    tries: [`wakeloop run 'Look at recent_deploys {"service": "checkout"}'`],
  },
  research: {
    summary: "splits a question among sub-agents that read the web",
    variables: [TOKEN],
    tries: [`wakeloop run 'Ask a researcher {"task": "How is oolong made?"}'`],
  },
  "pr-review": {
    summary: "reviews each pull request on GitHub",
    variables: [
      TOKEN,
      { name: "GITHUB_TOKEN", about: 'The token of the account that reviews. "wakeloop connect github" asks for it.' },
      { name: "GITHUB_WEBHOOK_SECRET", about: "What GitHub signs its webhooks with. The same command makes one up." },
    ],
    tries: ['wakeloop run "Review this line: if (total = 0) return;"'],
    serving: {
      title: `To serve it, replace "acme" in agent.ts with your repositories' owner, and connect it to GitHub`,
      commands: ["wakeloop connect github", "wakeloop dev"],
    },
  },
  analyst: {
    summary: "turns spreadsheets into charts, with code that runs in a sandbox",
    variables: [TOKEN],
    tries: ['wakeloop run "Which region sold the most?" --file sales.csv'],
  },
  "team-assistant": {
    summary: "helps a team in Slack, with memory, reminders and your code",
    variables: [
      { name: "SLACK_TOKEN", about: 'The bot token of your Slack app. "wakeloop connect slack" asks for it.' },
      { name: "SLACK_SIGNING_SECRET", about: "The app's signing secret. The same command asks for it." },
    ],
    tries: [`wakeloop run 'Please remember {"text": "I am on call on Fridays."}'`],
    serving: {
      title: "To serve it, replace YOUR_TEAM_ID and YOUR_MEMBER_ID in agent.ts, and connect it to Slack",
      commands: ["wakeloop connect slack", "wakeloop dev"],
    },
    needsGit: true,
  },
  "status-watcher": {
    summary: "checks a web service, and asks the model only when it changes",
    variables: [
      TOKEN,
      {
        name: "STATUS_URL",
        about:
          'The address to watch. Until you name your own, .env has that of "wakeloop dev", which AWS cannot reach.',
        sample: "http://127.0.0.1:8787/health",
      },
    ],
    tries: ['wakeloop run "Remind me in 1 hour to look at the service."'],
    serving: {
      title: "Put the address to watch in .env as STATUS_URL. It is checked every half hour while this runs",
      commands: ["wakeloop dev"],
    },
  },
  "web-chat": {
    summary: "a React page with streaming, approvals and signed-in users",
    variables: [
      {
        name: "WEB_CHAT_JWT_SECRET",
        about: "What your app signs its users' tokens with. Any long random text.",
        isRandom: true,
      },
    ],
    tries: ['wakeloop run "Use check_services to see how we are doing."'],
    serving: { title: "Serve its page, with a sign-in that is only for trying out", commands: ["node start.mjs"] },
  },
} satisfies Record<string, Template>;

export type TemplateName = keyof typeof TEMPLATES;

/** A line for each. */
export function listTemplates(): string {
  const width = Math.max(...Object.keys(TEMPLATES).map((name) => name.length));
  return Object.entries(TEMPLATES)
    .map(([name, { summary }]) => `  ${name.padEnd(width)}  ${summary}`)
    .join("\n");
}
