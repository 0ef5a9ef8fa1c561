/** One step of a shell pattern: `*`, or a test of one character. */
type Step = '*' | ((character: string) => boolean);

const PATTERN_LIMIT = 256;

/** `${V#pattern}` and its kin. As in clusterctl, an empty match does not count. */
export function trim(value: string, pattern: string, operator: '#' | '##' | '%' | '%%'): string {
  if (pattern.length > PATTERN_LIMIT) throw new RangeError(`a pattern has over ${PATTERN_LIMIT} characters`);
  const facing = <T>(items: T[]): T[] => (operator.startsWith('%') ? items.toReversed() : items);
  const characters = facing(Array.from(value));
  const ends = matchingPrefixes(characters, facing(stepsOf(pattern)));
  const length = operator.length === 2 ? ends.lastIndexOf(true) : ends.indexOf(true, 1);
  return facing(characters.slice(Math.max(0, length))).join('');
}

/** By length, whether that prefix matches. A regular expression could take exponential time over `*a*a*a`. */
function matchingPrefixes(characters: string[], steps: Step[]): boolean[] {
  let ends = [true, ...characters.map(() => false)];
  for (const step of steps) {
    const before = ends;
    const first = before.indexOf(true);
    if (first === -1) break;
    ends =
      step === '*'
        ? before.map((_matches, length) => length >= first)
        : [false, ...characters.map((character, index) => before[index] === true && step(character))];
  }
  return ends;
}

function stepsOf(pattern: string): Step[] {
  return Array.from(pattern.matchAll(/\[(\^?)((?:\\.|[^\]\\])+)\]|\\?(.)/gsu), (match): Step => {
    const [text, negated, members, literal] = match;
    if (text === '*') return '*';
    if (members === undefined) return (character) => text === '?' || character === literal;
    const ranges = [...members.matchAll(/\\?(.)(?:-\\?(.))?/gsu)];
    return (character) =>
      ranges.some(([, low = '', high = low]) => low <= character && character <= high) !== Boolean(negated);
  });
}
