import { RE2JS } from 're2js';

// Policies are written for Go's regular expressions. JavaScript's mean other things, and can take exponential time.

const MOST_KEPT = 500;
const compiled = new Map<string, RE2JS>();

export function patternOf(source: string): RE2JS {
  let pattern = compiled.get(source);
  if (!pattern) {
    if (compiled.size >= MOST_KEPT) compiled.clear();
    compiled.set(source, (pattern = RE2JS.compile(source)));
  }
  return pattern;
}

/** At most so many matches, or with a negative number all. */
export function findAll(text: string, source: string, most = -1): string[] {
  return spans(text, source, most).map(([start, end]) => text.slice(start, end));
}

export function split(text: string, source: string): string[] {
  const cuts = spans(text, source, -1).filter(([start, end]) => end > 0 && start < text.length);
  const ends = [...cuts.map(([start]) => start), text.length];
  return ends.map((end, index) => text.slice(cuts[index - 1]?.[1] ?? 0, end));
}

/** As in Go, an empty match that touches the one before does not count. */
function spans(text: string, source: string, most: number): [start: number, end: number][] {
  const matcher = patternOf(source).matcher(text);
  const found: [number, number][] = [];
  while (found.length !== most && matcher.find()) {
    if (matcher.end() !== found.at(-1)?.[1]) found.push([matcher.start(), matcher.end()]);
  }
  return found;
}
