/** A signal that aborts on the first SIGINT or SIGTERM. A second one ends the process as usual. */
export function shutdownSignal(): AbortSignal {
  const controller = new AbortController();
  const abort = (): void => {
    process.off('SIGINT', abort).off('SIGTERM', abort);
    controller.abort(new Error('Interrupted'));
  };
  process.on('SIGINT', abort).on('SIGTERM', abort);
  return controller.signal;
}
