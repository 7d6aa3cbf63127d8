export { WakeloopAgent } from "./construct.ts";
export type { WakeloopAgentProps } from "./props.ts";
