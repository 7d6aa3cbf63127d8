import { defineAgent } from "wakeloop";
import { options } from "./options.js";

export default defineAgent(options);
