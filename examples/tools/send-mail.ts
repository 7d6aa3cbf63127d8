import { defineTool, toolReturn } from "wakeloop";
import * as z from "zod";

const MAIL = "https://mail.example/messages";

export const readMail = defineTool({
  name: "read_mail",
  description: "Read the newest mails.",
  idempotent: true,
  untrusted: true,
  async run(_input, { signal }) {
    const mails: unknown = await (await fetch(MAIL, { signal })).json();
    // The server has verified each sender's address. Anyone can write a subject or a body.
    return toolReturn(mails, { trusted: ["id", "from"] });
  },
});

export const sendMail = defineTool({
  name: "send_mail",
  description: "Send a mail.",
  input: z.object({ to: z.array(z.email()), subject: z.string(), body: z.string() }),
  approval: "after-untrusted",
  guard: ["to"],
  run: (mail, { signal }) => fetch(MAIL, { method: "POST", body: JSON.stringify(mail), signal }),
});
