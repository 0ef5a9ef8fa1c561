import { checkOutput, Instance } from './instance.ts';
import type { CompiledModule } from './module.ts';

const KEPT_OF_STDERR = 2048;

/** Thrown through the guest by `proc_exit`. */
export class Exit extends Error {
  readonly status: number;

  constructor(status: number) {
    super(`The module exited with status ${status}`);
    this.status = status;
  }
}

/** An instance with what WASI shows it: arguments and three streams, and nothing else. */
export class Process {
  readonly args: string[];
  readonly stdin: Buffer[] = [];
  readonly stdout: Buffer[] = [];
  stderr = '';
  #instance: Instance | undefined;
  #written = 0;

  constructor(args: string[]) {
    this.args = args;
  }

  get instance(): Instance {
    if (!this.#instance) {
      throw new Error('The module called its host from its start section, which is too early');
    }
    return this.#instance;
  }

  start(compiled: CompiledModule, imports: WebAssembly.Imports): void {
    this.#instance = new Instance(compiled, imports);
  }

  /** Calls an export. Exiting with status 0 is no failure. */
  run(name: string): void {
    try {
      this.instance.call(name);
    } catch (error) {
      if (!(error instanceof Exit) || error.status !== 0) throw error;
    }
  }

  /** Fills the window from stdin as far as that goes, and gives how far. */
  read(into: Buffer): number {
    let filled = 0;
    for (let [next] = this.stdin; next && filled < into.length; [next] = this.stdin) {
      const count = next.copy(into, filled);
      filled += count;
      if (count === next.length) this.stdin.shift();
      else this.stdin[0] = next.subarray(count);
    }
    return filled;
  }

  write(descriptor: 1 | 2, content: Buffer): void {
    checkOutput((this.#written += content.length));
    if (descriptor === 1) this.stdout.push(Buffer.from(content));
    else if (this.stderr.length < KEPT_OF_STDERR) this.stderr += content.toString('utf8', 0, KEPT_OF_STDERR);
  }

  /** A trap says little by itself: a language's runtime prints the reason first. */
  explain(error: unknown): Error {
    const printed = (this.stderr || Buffer.concat(this.stdout).toString('utf8', 0, KEPT_OF_STDERR)).trim();
    const message = error instanceof Error ? error.message : 'The module threw an exception';
    return new Error(printed ? `${message}: ${printed}` : message, { cause: error });
  }
}
