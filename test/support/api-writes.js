/** How many writes an API server has answered, by its own metrics, as `{ 'POST works 201': 3 }`. Leases aside. */
export async function countWrites(client) {
  const counts = {};
  const metrics = await client.request({ path: '/metrics' });
  for (const [, labels, count] of metrics.matchAll(/^apiserver_request_total\{(.*)\} (\S+)$/gm)) {
    const { verb, resource, subresource, code } = Object.fromEntries(
      [...labels.matchAll(/(\w+)="([^"]*)"/g)].map((match) => match.slice(1)),
    );
    if (['GET', 'LIST', 'WATCH'].includes(verb) || resource === 'leases') continue;
    const key = `${verb} ${[resource, subresource].filter(Boolean).join('/')} ${code}`;
    counts[key] = (counts[key] ?? 0) + Number(count);
  }
  return counts;
}

export function writesSince(before, after) {
  return Object.fromEntries(
    Object.entries(after)
      .map(([key, count]) => [key, count - (before[key] ?? 0)])
      .filter(([, count]) => count > 0),
  );
}
