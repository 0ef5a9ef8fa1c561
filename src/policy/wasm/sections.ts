/** A module cannot be used. The message says why, in words that follow "The module". */
export class ModuleError extends Error {
  override readonly name = 'ModuleError';
}

export const SECTION = { custom: 0, import: 2, table: 4, memory: 5 } as const;

export interface Section {
  id: number;
  content: Uint8Array;
}

export interface Limits {
  minimum: number;
  maximum: number | undefined;
}

const MAGIC = [0x00, 0x61, 0x73, 0x6d];
const VERSION = [0x01, 0x00, 0x00, 0x00];
const MOST_SECTIONS = 1000;

/** Reads WebAssembly's binary encoding from the front. It never reads past the end, and throws only `ModuleError`. */
export class Reader {
  readonly #bytes: Uint8Array;
  #offset = 0;

  constructor(bytes: Uint8Array) {
    this.#bytes = bytes;
  }

  get isAtEnd(): boolean {
    return this.#offset === this.#bytes.length;
  }

  take(length: number): Uint8Array {
    if (length > this.#bytes.length - this.#offset) throw new ModuleError('is cut short');
    this.#offset += length;
    return this.#bytes.subarray(this.#offset - length, this.#offset);
  }

  rest(): Uint8Array {
    return this.take(this.#bytes.length - this.#offset);
  }

  byte(): number {
    return this.take(1)[0] ?? 0;
  }

  /** An unsigned LEB128 of at most 32 bits. */
  number(): number {
    let value = 0;
    for (let shift = 0; shift < 35; shift += 7) {
      const byte = this.byte();
      value += (byte & 0x7f) * 2 ** shift;
      if (byte < 0x80 && value < 2 ** 32) return value;
    }
    throw new ModuleError('is damaged: a number has more than 32 bits');
  }

  name(): string {
    return Buffer.from(this.take(this.number())).toString();
  }

  /** A count, then that many items. Every item must take a byte at least, which bounds the work. */
  list<T>(item: () => T): T[] {
    const items: T[] = [];
    for (let count = this.number(); count > 0; count--) items.push(item());
    return items;
  }

  limits(): Limits {
    const flags = this.byte();
    if (flags > 1) throw new ModuleError('uses shared or 64-bit memory, which a policy may not');
    return { minimum: this.number(), maximum: flags === 1 ? this.number() : undefined };
  }
}

export function readSections(bytes: Uint8Array): Section[] {
  if (bytes.length === 0 || MAGIC.some((byte, index) => index < bytes.length && bytes[index] !== byte)) {
    throw new ModuleError('is not WebAssembly');
  }
  const reader = new Reader(bytes.subarray(MAGIC.length));
  if (Buffer.compare(reader.take(VERSION.length), Buffer.from(VERSION)) !== 0) {
    throw new ModuleError('is a component, or of a later version of WebAssembly than 1');
  }
  const sections: Section[] = [];
  while (!reader.isAtEnd) {
    if (sections.length === MOST_SECTIONS) throw new ModuleError(`has more than ${MOST_SECTIONS} sections`);
    sections.push({ id: reader.byte(), content: reader.take(reader.number()) });
  }
  return sections;
}

export function writeSections(sections: Section[]): Uint8Array<ArrayBuffer> {
  return Buffer.concat([
    Buffer.from([...MAGIC, ...VERSION]),
    ...sections.flatMap(({ id, content }) => [Buffer.from([id, ...encodeNumber(content.length)]), content]),
  ]);
}

export function encodeNumber(value: number): number[] {
  return value < 0x80 ? [value] : [(value % 0x80) + 0x80, ...encodeNumber(Math.floor(value / 0x80))];
}

/** The content of the first custom section of this name. */
export function customSection(sections: Section[], name: string): Uint8Array | undefined {
  for (const { id, content } of sections) {
    const reader = new Reader(content);
    if (id === SECTION.custom && reader.name() === name) return reader.rest();
  }
  return undefined;
}
