interface Range {
  first: number;
  last: number;
  what: string;
}

// Below these are the sandbox's own machines. The two never trade addresses, whose neighbours would remember the
// wrong hardware address.
export const ENDPOINT_SLOTS: Range = { first: 32, last: 95, what: 'clusters' };
export const MACHINE_SLOTS: Range = { first: 96, last: 254, what: 'machines' };

/** The next after the highest in use, so that a replacement seldom has the address of what it replaces. */
export function freeSlot({ first, last, what }: Range, holders: { slot?: number | undefined }[]): number {
  const taken = holders.flatMap(({ slot }) => slot ?? []);
  const all = Array.from({ length: last - first + 1 }, (_, index) => first + index);
  const free = all.filter((slot) => !taken.includes(slot));
  const chosen = free.find((slot) => slot > Math.max(...taken)) ?? free[0];
  if (chosen === undefined) throw new Error(`A sandbox has addresses for ${all.length} ${what}; delete one`);
  return chosen;
}
