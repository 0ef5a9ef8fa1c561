import type { Http2Session, Http2Stream } from 'node:http2';
import type { Socket } from 'node:net';
import type { Clock } from '../../kube/clock.ts';
import { messageOf } from '../../kube/errors.ts';
import type { Backlog } from './backlog.ts';
import { fromLine, LONGEST_MESSAGE, Notice, toLine } from './messages.ts';
import { TunnelStream, type StreamHooks } from './stream.ts';

// A stream moves about two thirds of its window per round trip, and holds all of it if its reader stalls.
const WIDE_WINDOW = 16 * 1024 * 1024;
const NARROW_WINDOW = 128 * 1024;
// Also the most that can still arrive after the windows have been narrowed.
const CONNECTION_WINDOW = 32 * 1024 * 1024;

const PING_INTERVAL_MS = 2500;
const MOST_SILENT_INTERVALS = 3;

export const SESSION_OPTIONS = {
  settings: { initialWindowSize: WIDE_WINDOW, maxConcurrentStreams: 4096, enablePush: false },
  // In MB. Past it Node refuses new streams, and what stalled ones have queued counts. We have our own limits.
  maxSessionMemory: 4096,
};

/** What both ends of a tunnel do with their session: ping, set windows, count streams and exchange notices. */
export class Link {
  /** Gives the reason. */
  readonly closed: Promise<string>;
  readonly #socket: Socket;
  readonly #session: Http2Session;
  readonly #backlog: Backlog;
  #control: Http2Stream | undefined;
  #unsent: Notice | undefined;
  #streams = 0;
  #window = WIDE_WINDOW;
  #isClosing = false;
  #reason: string | undefined;

  constructor(socket: Socket, session: Http2Session, backlog: Backlog, clock: Clock) {
    this.#socket = socket;
    this.#session = session;
    this.#backlog = backlog;
    session.on('error', (error) => this.destroy(messageOf(error)));
    session.on('goaway', () => this.destroy('the other end closed the connection'));
    session.on('close', () => this.destroy('the connection was closed'));
    session.on('localSettings', () => this.#adjustWindow());
    session.setLocalWindowSize(CONNECTION_WINDOW);
    const stopPinging = this.#keepPinging(clock);
    this.closed = new Promise((resolve) => {
      socket.once('close', () => {
        stopPinging();
        session.destroy(new Error('The tunnel has closed'));
        resolve((this.#reason ??= 'the connection was closed'));
      });
    });
  }

  get streams(): number {
    return this.#streams;
  }

  get isOpen(): boolean {
    return !this.#socket.destroyed && !this.#session.destroyed && !this.#session.closed;
  }

  /** Makes a connection of the stream. It counts as open until all its data is sent and read. */
  carry(stream: Http2Stream, reset?: StreamHooks['reset']): TunnelStream {
    const connection = new TunnelStream(stream, this.#backlog, {
      onBacklog: () => this.#adjustWindow(),
      reset,
    });
    let openParts = 2;
    const onClose = (): void => {
      if (--openParts > 0) return;
      this.#streams--;
      this.#closeIfIdle();
    };
    this.#streams++;
    stream.once('close', onClose);
    connection.once('close', onClose);
    return connection;
  }

  /** The tunnel lives as long as this stream does. */
  control(stream: Http2Stream, onNotice: (notice: Notice) => void): void {
    if (this.#control) return this.destroy('it has a second control stream');
    this.#control = stream;
    let partial = '';
    stream.setEncoding('utf8').on('data', (text: string) => {
      const lines = (partial + text).split('\n');
      partial = lines.pop() ?? '';
      if (partial.length > LONGEST_MESSAGE) return this.destroy('a notice is too long');
      for (const line of lines) {
        const notice = fromLine(Notice, line);
        if (!notice) return this.destroy('a notice is malformed');
        onNotice(notice);
      }
    });
    stream.on('error', (error) => this.destroy(messageOf(error)));
    stream.on('close', () => this.destroy('the connection was closed'));
    if (this.#unsent) this.tell(this.#unsent);
  }

  tell(notice: Notice): void {
    if (!this.#control) this.#unsent = { ...this.#unsent, ...notice };
    else if (this.#control.writable) this.#control.write(toLine(notice));
  }

  closeWhenIdle(): void {
    this.#isClosing = true;
    this.#closeIfIdle();
  }

  /** Aborts every stream. */
  destroy(reason: string): void {
    this.#reason ??= reason;
    this.#socket.destroy();
  }

  #closeIfIdle(): void {
    if (!this.#isClosing || this.#streams > 0 || !this.isOpen) return;
    // The answer shows that the other end has all that was sent before.
    this.#session.ping(() => {
      if (this.#streams === 0) this.destroy('it has drained');
    });
  }

  /** Node cannot set one stream's window, so all are narrowed while too much is unread. */
  #adjustWindow(): void {
    const isNarrow = this.#window === NARROW_WINDOW;
    const wanted = this.#backlog.exceeds('narrow', isNarrow ? 0.5 : 1) ? NARROW_WINDOW : WIDE_WINDOW;
    if (wanted === this.#window || !this.isOpen || this.#session.pendingSettingsAck) return;
    this.#window = wanted;
    this.#session.settings({ initialWindowSize: wanted });
  }

  /** Any byte is a sign of life: on a slow link, the answer to a ping may wait behind data. */
  #keepPinging(clock: Clock): () => void {
    let bytesRead = this.#socket.bytesRead;
    let silentIntervals = 0;
    let isAwaitingAnswer = false;
    const tick = (): void => {
      if (!this.isOpen) return;
      silentIntervals = this.#socket.bytesRead === bytesRead ? silentIntervals + 1 : 0;
      bytesRead = this.#socket.bytesRead;
      if (silentIntervals >= MOST_SILENT_INTERVALS) {
        return this.destroy('the other end does not answer pings');
      }
      // Node allows only ten unanswered pings.
      if (!isAwaitingAnswer) isAwaitingAnswer = this.#session.ping(() => (isAwaitingAnswer = false));
      this.#adjustWindow();
      cancel = clock.after(PING_INTERVAL_MS, tick);
    };
    let cancel = clock.after(PING_INTERVAL_MS, tick);
    return () => cancel();
  }
}
