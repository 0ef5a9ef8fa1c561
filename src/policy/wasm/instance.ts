import { OUTPUT_LIMIT_BYTES } from '../guest.ts';
import type { CompiledModule } from './module.ts';

/** One instance of a module, for one evaluation. Addresses come from the guest, so every access is checked. */
export class Instance {
  readonly #exports: Record<string, unknown>;
  readonly #memory: WebAssembly.Memory;

  constructor({ module, importedMemory }: CompiledModule, imports: WebAssembly.Imports) {
    const memory = importedMemory && new WebAssembly.Memory(importedMemory);
    const all = memory ? { ...imports, env: { ...imports.env, memory } } : imports;
    this.#exports = new WebAssembly.Instance(module, all).exports;
    this.#memory = memory ?? (this.#exports.memory as WebAssembly.Memory);
  }

  /** Good only until the guest runs again, since growing the memory detaches it. */
  get view(): DataView {
    return new DataView(this.#memory.buffer);
  }

  has(name: string): boolean {
    return typeof this.#exports[name] === 'function';
  }

  call(name: string, ...args: number[]): number {
    if (!this.has(name)) throw new Error(`The module does not export ${name}`);
    return (this.#exports[name] as (...args: number[]) => number)(...args);
  }

  /** A window on the memory, not a copy. */
  bytes(address: number, length: number): Buffer {
    return Buffer.from(this.#memory.buffer, address >>> 0, length >>> 0);
  }

  text(address: number, length: number): string {
    checkOutput(length >>> 0);
    return this.bytes(address, length).toString();
  }

  /** Up to the next zero byte. */
  textAt(address: number): string {
    return this.text(address, Buffer.from(this.#memory.buffer, address >>> 0).indexOf(0));
  }

  write(address: number, content: Uint8Array): void {
    this.bytes(address, content.length).set(content);
  }
}

export function checkOutput(bytes: number): void {
  if (bytes > OUTPUT_LIMIT_BYTES) {
    throw new Error(`The module wrote more than ${OUTPUT_LIMIT_BYTES / 2 ** 20} MiB`);
  }
}
