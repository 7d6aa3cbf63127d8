/** The commands that `step` obeys. A receiver needs them to tell what is meant for the agent. */
export const OWN_COMMANDS = ["stop", "new", "status", "help", "approve", "deny"];

export const OWN_COMMAND = new RegExp(`^/(${OWN_COMMANDS.join("|")})(\\s|$)`, "i");
