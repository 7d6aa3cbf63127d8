/** What `init` writes and says for each provider that it offers. */
export const STARTERS = {
  openai: {
    model: undefined,
    env: `# The model's id, and its key or address or both. With neither, a scripted demo model answers.
OPENAI_MODEL=
OPENAI_API_KEY=
# For a server other than OpenAI's, such as http://localhost:11434/v1
OPENAI_BASE_URL=`,
    first: undefined,
  },
  anthropic: {
    model: `// Its key is ANTHROPIC_API_KEY, in .env.
  model: { provider: "anthropic", id: "claude-sonnet-5-6", contextTokens: 200_000 },`,
    env: `# The key for the model that agent.ts names.
ANTHROPIC_API_KEY=`,
    first: "Put your ANTHROPIC_API_KEY in .env, and check it",
  },
  bedrock: {
    model: `// Requests are signed with your AWS credentials, and on AWS with the function's role. There is no key.
  model: { provider: "bedrock", id: "global.anthropic.claude-sonnet-4-6", contextTokens: 200_000 },`,
    env: `# Bedrock needs no key. On this machine it is asked with your default profile, in us-east-1, unless these say otherwise.
# AWS_PROFILE=
# AWS_REGION=`,
    first: "Sign in to AWS, and check that your account may use the model",
  },
};

export type Starter = keyof typeof STARTERS;
