/** The value of a flag that counts something. */
export function countOf(values, flag, most) {
  const count = Number(values[flag]);
  if (!Number.isInteger(count) || count < 1 || count > most) {
    throw new Error(`--${flag} takes a number from 1 to ${most}`);
  }
  return count;
}
