export async function runTunnelServer(_options: unknown, _signal: AbortSignal): Promise<void> {}
export async function runTunnelAgent(_options: unknown, _signal: AbortSignal): Promise<void> {}
