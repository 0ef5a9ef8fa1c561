import { encodeNumber, ModuleError, Reader, SECTION, type Limits, type Section } from './sections.ts';

// A worker's limits cover only its JavaScript heap. What an instance may take is written into the module itself.

const PAGE_BYTES = 64 * 1024;
const MOST_TABLES = 4;
const MOST_TABLE_ENTRIES = 250_000;
const IMPORT = { function: 0, memory: 2 };
const REFERENCE_TYPES = [0x70, 0x6f];

export interface Confined {
  /** Without custom sections, which the engine would keep in memory. */
  sections: Section[];
  /** The memory that the host must make for it, in pages, if it has none of its own. */
  importedMemory: { initial: number; maximum: number } | undefined;
}

/** The same module, unable to grow its memory past the limit, or its tables past a fixed one. */
export function confine(all: Section[], memoryBytes: number): Confined {
  const pages = Math.floor(memoryBytes / PAGE_BYTES);
  const tooLarge = `needs more than ${memoryBytes / 2 ** 20} MiB of memory to start`;
  let importedMemory: Confined['importedMemory'];
  let memories = 0;

  function memory(reader: Reader): [minimum: number, maximum: number] {
    if (++memories > 1) throw new ModuleError('has more than one memory');
    return within(reader.limits(), pages, tooLarge);
  }

  function readImport(reader: Reader): void {
    const name = `${reader.name()}.${reader.name()}`;
    const kind = reader.byte();
    if (kind === IMPORT.function) return void reader.number();
    if (kind !== IMPORT.memory) {
      throw new ModuleError(`imports ${name.slice(0, 100)}, which no host provides`);
    }
    const [initial, maximum] = memory(reader);
    importedMemory = { initial, maximum };
  }

  const sections = all.flatMap((section) => {
    const reader = new Reader(section.content);
    if (section.id === SECTION.import) reader.list(() => readImport(reader));
    if (section.id === SECTION.memory) return rewritten(section, reader, 1, () => encode(memory(reader)));
    if (section.id === SECTION.table) return rewritten(section, reader, MOST_TABLES, () => table(reader));
    return section.id === SECTION.custom ? [] : section;
  });
  return { sections, importedMemory };
}

function rewritten({ id }: Section, reader: Reader, most: number, entry: () => number[]): Section {
  const count = reader.number();
  if (count > most) throw new ModuleError(`has more than one memory, or more than ${MOST_TABLES} tables`);
  const entries = Array.from({ length: count }, entry);
  if (!reader.isAtEnd) throw new ModuleError('is damaged: a section is longer than its content');
  return { id, content: Buffer.from([count, ...entries.flat()]) };
}

function table(reader: Reader): number[] {
  const type = reader.byte();
  if (!REFERENCE_TYPES.includes(type)) throw new ModuleError('has a table of a type that is not supported');
  const tooLarge = `has a table of more than ${MOST_TABLE_ENTRIES} entries`;
  return [type, ...encode(within(reader.limits(), MOST_TABLE_ENTRIES, tooLarge))];
}

function within({ minimum, maximum = Infinity }: Limits, most: number, tooLarge: string): [number, number] {
  if (minimum > most) throw new ModuleError(tooLarge);
  return [minimum, Math.min(maximum, most)];
}

function encode([minimum, maximum]: [number, number]): number[] {
  return [1, ...encodeNumber(minimum), ...encodeNumber(maximum)];
}
