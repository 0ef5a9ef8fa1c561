import { DELETION_LEDGER } from '../../api/keys.ts';
import type { Client } from '../../kube/client.ts';
import { ConfigMap } from '../../kube/kinds.ts';
import { typeMeta } from '../../kube/object.ts';
import type { Deletion } from './batch.ts';

// A ConfigMap holds 1 MiB. A limit above this many is therefore met only within one batch.
const MOST_REMEMBERED = 2000;

/** One deletion a line: its time, a space, and its template. A line that is neither is passed over. */
export async function readLedger(fleet: Client): Promise<Deletion[]> {
  const text = (await fleet.find(ConfigMap, DELETION_LEDGER))?.data?.deletions ?? '';
  return [...text.matchAll(/^(\S+) (.+)$/gm)]
    .map(([, time = '', identity = '']) => ({ identity, at: Date.parse(time) }))
    .filter(({ at }) => Number.isFinite(at));
}

export async function writeLedger(fleet: Client, deletions: Deletion[]): Promise<void> {
  const lines = deletions
    .slice(-MOST_REMEMBERED)
    .map(({ identity, at }) => `${new Date(at).toISOString()} ${identity}`);
  const ledger = { ...typeMeta(ConfigMap), metadata: DELETION_LEDGER, data: { deletions: lines.join('\n') } };
  await fleet.apply(ledger, { force: true });
}
