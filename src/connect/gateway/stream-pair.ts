import { Duplex } from 'node:stream';

/** Two ends of a connection within this process, with back pressure and half-close. */
export function streamPair(): [Duplex, Duplex] {
  const [left, right] = [new End(), new End()];
  left.peer = right;
  right.peer = left;
  return [left, right];
}

class End extends Duplex {
  peer: End = this;
  /** Lets the peer go on writing. */
  #release: (() => void) | undefined;

  override _read(): void {
    this.#admit();
  }

  #admit(): void {
    const release = this.#release;
    this.#release = undefined;
    release?.();
  }

  override _write(chunk: Buffer, _encoding: string, done: () => void): void {
    // Never in the same tick: like a socket's, a write must not run the reader's code.
    process.nextTick(() => {
      if (this.peer.destroyed || chunk.length === 0) return done();
      this.peer.#release = done;
      if (this.peer.push(chunk)) this.peer.#admit();
    });
  }

  override _final(done: () => void): void {
    this.peer.push(null);
    done();
  }

  override _destroy(error: Error | null, done: (error: Error | null) => void): void {
    // After a clean end, the peer may still have some of it to read.
    if (this.writableFinished) this.#admit();
    else this.peer.destroy();
    done(error);
  }
}
