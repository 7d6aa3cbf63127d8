export { http } from "./http/channel.ts";
