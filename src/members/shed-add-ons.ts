import { LABELS } from '../api/add-on/keys.ts';
import { Cluster } from '../api/cluster/cluster.ts';
import { Work } from '../api/work/work.ts';
import { isReady } from '../delivery/member.ts';
import { addOnOf, executionNamespace } from '../delivery/names.ts';
import type { Client } from '../kube/client.ts';
import { poll } from '../kube/clock.ts';
import { isBeingDeleted } from '../kube/object.ts';

const LIMIT_MS = 20_000;

/**
 * Has a member that is about to leave opt out of its add-ons, and waits for the hub to remove them: they would
 * otherwise go on trusting that hub. Gives a warning if any is left.
 */
export async function shedAddOns(
  fleet: Client,
  cluster: Cluster,
  signal?: AbortSignal,
): Promise<string | undefined> {
  const { name, uid } = cluster.metadata;
  async function installed(): Promise<string[]> {
    const { items } = await fleet.list(Work, { namespace: executionNamespace(name), metadataOnly: true });
    return [...new Set(items.flatMap((work) => addOnOf(work) ?? []))];
  }
  const addOns = await installed();
  if (addOns.length === 0) return undefined;
  if (isReady(cluster) && !isBeingDeleted(cluster)) {
    const labels = Object.fromEntries(addOns.map((addOn) => [LABELS.optOutPrefix + addOn, 'false']));
    await fleet.patch(Cluster, { name }, { metadata: { uid, labels } });
    const areGone = async (): Promise<boolean> => (await installed()).length === 0;
    if (await poll(areGone, { timeoutMs: LIMIT_MS, signal })) return undefined;
  }
  return `These add-ons are revoked, and still installed on ${name}: ${addOns.join(', ')}. See docs/add-ons.md for how to remove them there`;
}
