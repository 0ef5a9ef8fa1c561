import type { IncomingMessage } from 'node:http';

// An update carries two objects, and an API server takes none above 3 MiB.
const BODY_LIMIT_BYTES = 8 * 1024 * 1024;
const POLICY_LIMIT_BYTES = 16 * 1024 * 1024;
const HELD_LIMIT_BYTES = 64 * 1024 * 1024;
// A policy may always hold this much, whatever is waiting for the others.
const ASSURED_BYTES = 1024 * 1024;

/** A request is answered with this status and message, and not evaluated. */
export class Refusal extends Error {
  override readonly name = 'Refusal';
  readonly status: number;

  constructor(status: number, message: string) {
    super(message);
    this.status = status;
  }
}

/** Bounds the size of each body, and of all that are being read or evaluated. */
export class Bodies {
  readonly #heldBy = new Map<string, number>();
  #held = 0;

  async use<T>(policy: string, request: IncomingMessage, work: (body: string) => Promise<T>): Promise<T> {
    let size = 0;
    const take = (bytes: number): Refusal | undefined => {
      size += bytes;
      const share = this.#add(policy, bytes);
      if (size > BODY_LIMIT_BYTES) return tooLarge();
      return share > (this.#held > HELD_LIMIT_BYTES ? ASSURED_BYTES : POLICY_LIMIT_BYTES)
        ? new Refusal(429, 'The server holds too many large requests already')
        : undefined;
    };
    if (Number(request.headers['content-length']) > BODY_LIMIT_BYTES) throw tooLarge();
    try {
      return await work(await read(request, take));
    } finally {
      this.#add(policy, -size);
    }
  }

  #add(policy: string, bytes: number): number {
    const share = (this.#heldBy.get(policy) ?? 0) + bytes;
    this.#held += bytes;
    if (share === 0) this.#heldBy.delete(policy);
    else this.#heldBy.set(policy, share);
    return share;
  }
}

function read(request: IncomingMessage, take: (bytes: number) => Refusal | undefined): Promise<string> {
  return new Promise((resolve, reject) => {
    const chunks: Buffer[] = [];
    function onData(chunk: Buffer): void {
      const refusal = take(chunk.length);
      if (!refusal) return void chunks.push(chunk);
      request.off('data', onData);
      chunks.length = 0;
      reject(refusal);
    }
    request
      .on('data', onData)
      .on('end', () =>
        resolve((chunks.length === 1 ? (chunks[0] as Buffer) : Buffer.concat(chunks)).toString()),
      )
      .on('error', () => reject(new Refusal(400, 'The body is cut short')));
  });
}

function tooLarge(): Refusal {
  return new Refusal(413, `A request may have at most ${BODY_LIMIT_BYTES / 2 ** 20} MiB`);
}
