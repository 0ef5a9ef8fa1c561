import { appendFileSync, existsSync, mkdirSync, readFileSync, renameSync, writeFileSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';

/**
 * Appends one reading of a container's log, with timestamps, to a file without them. Each reading starts at the
 * log's first line, so a record beside the file counts what is there already: from before a broken connection,
 * from an earlier run, or from another watcher. It is synchronous so that two watchers cannot interleave.
 */
export class LogReading {
  readonly #path: string;
  readonly #recordPath: string;
  /** The time of the first line, which tells one run of a container from the next. */
  #run: string | undefined;
  #linesRead = 0;
  #unfinished = '';

  constructor(path: string) {
    this.#path = path;
    this.#recordPath = join(dirname(path), `.${basename(path)}.json`);
  }

  add(text: string): void {
    const lines = (this.#unfinished + text).split('\n');
    this.#unfinished = lines.pop() ?? '';
    this.#write(lines);
  }

  /** Call it if the log came to its end, as opposed to being cut off. */
  end(): void {
    if (this.#unfinished) this.add('\n');
  }

  #write(lines: string[]): void {
    this.#run ??= lines[0]?.split(' ')[0];
    if (this.#run === undefined) return;
    const record = existsSync(this.#recordPath)
      ? (JSON.parse(readFileSync(this.#recordPath, 'utf8')) as Record<string, number>)
      : {};
    const fresh = lines.slice(Math.max(0, (record[this.#run] ?? 0) - this.#linesRead));
    this.#linesRead += lines.length;
    if (fresh.length === 0) return;
    mkdirSync(dirname(this.#path), { recursive: true, mode: 0o750 });
    appendFileSync(this.#path, fresh.map((line) => `${line.slice(line.indexOf(' ') + 1)}\n`).join(''), {
      mode: 0o600,
    });
    const partial = `${this.#recordPath}.${process.pid}`;
    writeFileSync(partial, JSON.stringify({ ...record, [this.#run]: this.#linesRead }));
    renameSync(partial, this.#recordPath);
  }
}
