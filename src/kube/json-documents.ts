import { NESTING_LIMIT, TOO_DEEP, type Input, type ParsedDocument } from './input.ts';
import { jsonTokens, parseJson } from './json.ts';

/**
 * Reads the JSON objects that an input starts with, and gives the offset of the rest. Text that only looks like
 * JSON is left to the YAML reader, which either accepts it, as kubectl does, or knows the line of the mistake.
 */
export function readJsonDocuments(input: Input): { documents: ParsedDocument[]; rest: number } {
  const documents: ParsedDocument[] = [];
  const opening = /\s*\{(?=\s*["}])/y;
  let rest = 0;
  while (opening.test(input.text)) {
    const start = opening.lastIndex - 1;
    const { end, itemOffsets } = outline(input, start);
    const value = parseIfJson(input.text.slice(start, end));
    if (value === undefined) break;
    const line = input.lineAt(start);
    documents.push({ value, line, itemLines: itemOffsets.map((offset) => input.lineAt(offset)) });
    opening.lastIndex = rest = end;
  }
  return { documents, rest };
}

/** Finds where an object ends, and checks the limits before the parser spends anything on it. */
function outline(input: Input, start: number): { end: number; itemOffsets: number[] } {
  const itemOffsets: number[] = [];
  let depth = 0;
  let key = '';
  for (const [token, offset] of jsonTokens(input.text, start)) {
    if (depth === 2 && key === '"items"' && token !== ']') itemOffsets.push(offset);
    if (token === '{' || token === '[') {
      if (++depth > NESTING_LIMIT) throw input.errorAt(offset, TOO_DEEP);
    } else if (token === '}' || token === ']') {
      if (--depth === 0) return { end: offset + 1, itemOffsets };
    } else if (token.startsWith('"')) {
      if (depth === 1) key = token;
    } else if (Math.abs(Number(token)) === Infinity) {
      throw input.errorAt(offset, 'a number is too large; quote it');
    }
  }
  return { end: start, itemOffsets };
}

function parseIfJson(text: string): unknown {
  try {
    return parseJson(text);
  } catch (error) {
    if (error instanceof SyntaxError) return undefined;
    throw error;
  }
}
