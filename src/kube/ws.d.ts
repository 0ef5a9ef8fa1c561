// The two halves of WebSocket's framing. The package exports them, but no package has their types.
declare module 'ws' {
  import { Writable, type Duplex } from 'node:stream';

  export class Receiver extends Writable {}

  export class Sender {
    constructor(socket: Duplex);
    send(
      data: Buffer,
      options: Record<'binary' | 'fin' | 'mask' | 'compress', boolean>,
      done: (error?: Error) => void,
    ): void;
    pong(data: Buffer, mask: boolean): void;
  }
}
