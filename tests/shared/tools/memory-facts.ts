const TOPICS = [/oolong|drink|thirsty/i, /berlin|home/i, /cat|pet/i];
export const byTopic = (texts) => texts.map((text) => TOPICS.map((topic) => Number(topic.test(text))));
export const facts = (length) => Array.from({ length }, (_, index) => `Fact ${index}.`);
