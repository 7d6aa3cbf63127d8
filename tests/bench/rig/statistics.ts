export const sum = (numbers) => numbers.reduce((total, each) => total + each, 0);
export const mean = (numbers) => sum(numbers) / numbers.length;
export const median = (numbers) => quantile(numbers, 0.5);

export function quantile(numbers, share) {
  const [sorted, at] = [numbers.toSorted((a, b) => a - b), (numbers.length - 1) * share];
  const [below, above] = [sorted[Math.floor(at)], sorted[Math.ceil(at)]];
  return below + (above - below) * (at % 1);
}

/** Each round begins one further on, and every other runs backwards, so that no entrant always follows the same one. */
export function rotated(entrants, round) {
  const order = entrants.map((_, index) => entrants[(index + round) % entrants.length]);
  return round % 2 === 0 ? order : order.reverse();
}
