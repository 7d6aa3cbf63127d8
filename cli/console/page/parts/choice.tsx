import type { VNode } from "preact";

export interface ChoiceProps {
  label: string;
  options: { text: string; href: string; isCurrent: boolean }[];
}

/** One of a few. They are links, since each choice is a place. */
export function Choice({ label, options }: ChoiceProps): VNode {
  return (
    <nav class="choice" aria-label={label}>
      {options.map(({ text, href, isCurrent }) => (
        <a key={text} href={href} aria-current={isCurrent}>
          {text}
        </a>
      ))}
    </nav>
  );
}
