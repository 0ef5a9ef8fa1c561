import { readFile } from 'node:fs/promises';
import { z } from 'zod';
import { parseAs } from '../schema.ts';

/** How to talk to the hosts that modules and images come from. Each map is by host, with its port. */
export interface Access {
  insecure: string[];
  authorities: Record<string, string[]>;
  /** `user:password` in base64. */
  logins: Record<string, string>;
}

const authority = z.union([
  z.object({ type: z.literal('Data'), data: z.string() }),
  z.object({ type: z.literal('Path'), path: z.string() }),
]);
const sourcesFile = z.object({
  insecure_sources: z.array(z.string()).nullish(),
  source_authorities: z.record(z.string(), z.array(authority)).nullish(),
});

const text = z.string().optional();
const dockerConfig = z.object({
  auths: z.record(z.string(), z.object({ auth: text, username: text, password: text })).default({}),
});

/** From the contents of sources.yml and of Docker's config.json. */
export async function accessFrom(sources: unknown, docker: unknown): Promise<Access> {
  const parsed = parseAs(sourcesFile, sources ?? {}, 'The sources file is not valid');
  const authorities = Object.entries(parsed.source_authorities ?? {}).map(async ([host, all]) => [
    hostOf(host),
    await Promise.all(all.map(async (one) => (one.type === 'Data' ? one.data : readFile(one.path, 'utf8')))),
  ]);
  const { auths } = parseAs(dockerConfig, docker ?? {}, 'The Docker config is not valid');
  const logins = Object.entries(auths).flatMap(([host, { auth, username, password = '' }]) => {
    const login = auth || (username && Buffer.from(`${username}:${password}`).toString('base64'));
    return login ? [[hostOf(host), login]] : [];
  });
  return {
    insecure: (parsed.insecure_sources ?? []).map(hostOf),
    authorities: Object.fromEntries(await Promise.all(authorities)) as Access['authorities'],
    logins: Object.fromEntries(logins) as Access['logins'],
  };
}

/** Docker writes some of its keys as URLs, and has several names for its own registry. */
export function hostOf(address: string): string {
  const host = address
    .replace(/^\w+:\/\//, '')
    .replace(/(:443)?(\/.*)?$/, '')
    .toLowerCase();
  return /^(index\.)?docker\.io$/.test(host) ? 'registry-1.docker.io' : host;
}
