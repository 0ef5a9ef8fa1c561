/** A file cannot be read as manifests. The message starts with the file and, where there is one, the line. */
export class ManifestError extends Error {
  override readonly name = 'ManifestError';
}

/** One value at the top of a file. */
export interface ParsedDocument {
  value: unknown;
  line: number;
  /** Where each entry of its `items` starts, so that a message about one object of a List can point at it. */
  itemLines: number[];
}

export const INPUT_LIMIT_BYTES = 64 * 1024 * 1024;
export const NESTING_LIMIT = 100;
export const TOO_DEEP = `values are nested more than ${NESTING_LIMIT} levels deep`;

/** The text of a file, with `\n` for every line ending. */
export class Input {
  readonly text: string;
  readonly #source: string;
  #cursor = { offset: 0, line: 1 };

  constructor(content: Uint8Array | string, source: string) {
    this.#source = source;
    if (Buffer.byteLength(content) > INPUT_LIMIT_BYTES) {
      throw new ManifestError(`${source}: the input is larger than 64 MiB; split it`);
    }
    const text = typeof content === 'string' ? content.replace(/^\uFEFF/, '') : decode(content, source);
    this.text = text.replace(/\r\n?/g, '\n');
  }

  /** Counts on from the last answer, so that asking in order reads the text once. */
  lineAt(offset: number): number {
    const from = offset < this.#cursor.offset ? { offset: 0, line: 1 } : this.#cursor;
    // What is missing at the very end belongs to the last line, not to one after it.
    const to = Math.min(offset, this.text.length - 1);
    this.#cursor = { offset: to, line: from.line + lineFeeds(this.text, from.offset, to) };
    return this.#cursor.line;
  }

  /** `what` must not quote the text, which may be part of a Secret. */
  errorAt(offset: number, what: string): ManifestError {
    return new ManifestError(`${this.#source}:${this.lineAt(offset)}: ${what}`);
  }
}

function decode(bytes: Uint8Array, source: string): string {
  const mark = Buffer.from(bytes.subarray(0, 2)).toString('hex');
  const encoding = { fffe: 'utf-16le', feff: 'utf-16be' }[mark] ?? 'utf-8';
  try {
    return new TextDecoder(encoding, { fatal: true }).decode(bytes);
  } catch {
    // kubectl would put U+FFFD in place of the bytes, and so change a password without a word.
    const text = new TextDecoder(encoding).decode(bytes);
    const line = 1 + lineFeeds(text, 0, text.indexOf('\uFFFD'));
    throw new ManifestError(
      `${source}:${line}: the text is not valid ${encoding.toUpperCase()}; save it as UTF-8`,
    );
  }
}

function lineFeeds(text: string, from: number, to: number): number {
  let count = 0;
  for (let at = from; at < to; at++) if (text[at] === '\n') count++;
  return count;
}
