/** A seeded generator: a 32-bit counter put through an integer hash. */
export class Random {
  #counter;

  constructor(seed) {
    this.#counter = Math.imul(seed, 0x9e3779b1);
  }

  next() {
    this.#counter = (this.#counter + 0x7f4a7c15) | 0;
    let bits = Math.imul(this.#counter ^ (this.#counter >>> 16), 0x85ebca6b);
    bits = Math.imul(bits ^ (bits >>> 13), 0xc2b2ae35);
    return ((bits ^ (bits >>> 16)) >>> 0) / 2 ** 32;
  }

  below(limit) {
    return Math.floor(this.next() * limit);
  }

  chance(probability) {
    return this.next() < probability;
  }

  pick(choices) {
    return choices[this.below(choices.length)];
  }

  hex(digits) {
    let text = "";
    while (text.length < digits) text += (2 ** 24 + this.below(2 ** 24)).toString(16).slice(1);
    return text;
  }
}
