const MOST_LISTED = 5;

/** The first few items, so that a message is as short for 500 members as for three. */
export function listOf(items: readonly string[]): string {
  const listed = items.slice(0, MOST_LISTED).join(', ');
  return items.length > MOST_LISTED ? `${listed} and ${items.length - MOST_LISTED} more` : listed;
}

/** `1 copy`, `2 copies`. */
export function countOf(count: number, one: string, many = `${one}s`): string {
  return `${count} ${count === 1 ? one : many}`;
}

/** A text with a member's own name taken out, so that what is said of several members can be said once. */
export function withoutName(text: string, member: string): string {
  return text.replace(/[\w-]+/g, (word) => (word === member ? '<member>' : word));
}
