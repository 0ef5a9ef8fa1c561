import { existsSync } from 'node:fs';
import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import { writePrivateFile } from '../../kube/files.ts';
import { writeImage } from '../image/archive.ts';
import { addressesOf } from '../machines/addresses.ts';
import { importArchive } from '../machines/archives.ts';
import type { Machine } from '../machines/machine.ts';
import type { System } from '../machines/system.ts';

// What a machine needs because of the others in its cluster.

/** Marks the routes that are set here. No routing daemon uses this number. */
const PROTOCOL = '213';

/** Leads each of these slots' pod ranges to its machine, and no other: pods reach only their own cluster's. */
export async function routeTo(machine: Machine, slots: number[], signal: AbortSignal): Promise<void> {
  const shown = await machine.run('read routes', ['ip', 'route', 'show', 'proto', PROTOCOL], { signal });
  const present = shown.match(/^\S+/gm) ?? [];
  const wanted = slots.map(addressesOf);
  const stale = present.filter((range) => !wanted.some(({ podSubnet }) => podSubnet === range));
  const input = [
    ...stale.map((range) => `route delete ${range}\n`),
    ...wanted.map(({ podSubnet, ip }) => `route replace ${podSubnet} via ${ip} proto ${PROTOCOL}\n`),
  ].join('');
  await machine.run('set routes', ['ip', '-batch', '-'], { input, signal });
}

/** During an upgrade, kube-proxy's DaemonSet has one version and the machines have two, and nothing can be pulled. */
export async function lendProxyImage(
  machine: Machine,
  { proxyImage, kubernetesVersion }: System,
  signal: AbortSignal,
): Promise<void> {
  const archive = join(machine.folder, `kube-proxy-${kubernetesVersion}`);
  if (existsSync(`${archive}.loaded`)) return;
  await writeImage(archive, proxyImage, signal);
  await importArchive(machine, archive, proxyImage.name, signal);
  await rm(archive);
  await writePrivateFile(`${archive}.loaded`, '');
}
