/** Thrown by a reconciler when trying again cannot help. The object gets `Stalled=True` until it changes. */
export class TerminalError extends Error {
  override readonly name = 'TerminalError';
  /** The condition's reason, in CamelCase. */
  readonly reason: string;

  constructor(reason: string, message: string, options?: ErrorOptions) {
    super(message, options);
    this.reason = reason;
  }
}
