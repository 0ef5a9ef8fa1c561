import { chmod, mkdir, readdir, readFile, rm, rmdir } from 'node:fs/promises';
import { join } from 'node:path';
import { z } from 'zod';
import { messageOf } from '../kube/errors.ts';
import { writePrivateFile } from '../kube/files.ts';
import { valueAt } from '../kube/json.ts';
import { freePort } from '../testing/ports.ts';
import { hasSandbox, RECORD_FILE } from './home.ts';
import { refuseMountsIn } from './mounts.ts';

const FORMAT = 1;
export const MOST_MEMBERS = 20;

const port = z.int().min(1).max(65_535);
const schema = z.object({
  format: z.literal(FORMAT),
  /** The minor version, such as 3.4, that wrote etcd's data. No other can be trusted to read it. */
  etcdVersion: z.string(),
  /** `up` chooses the optional ones when it needs them: for the hub's webhooks, and on machines for the tunnel's users. */
  ports: z.object({
    hub: port,
    webhooks: port.optional(),
    tunnel: port.optional(),
    fleet: port,
    management: port,
  }),
  members: z.array(
    z.object({
      name: z.string().regex(/^member\d+$/),
      port,
      /** Set once, so that a member that was unjoined stays out. */
      joined: z.boolean(),
      pull: z.boolean().optional(),
    }),
  ),
  /** Present if its clusters are machines, and absent if their nodes are simulated. */
  machines: z.object({ kubernetesVersion: z.string() }).optional(),
});

/** What a sandbox is made of. It is a stored format: later releases must still read it. */
export type SandboxRecord = z.infer<typeof schema>;

// All that a sandbox puts in its folder. The record goes last, so that a deletion that is cut short can be repeated.
const OWN_ENTRIES = [
  'clusters',
  'etcd',
  'machines',
  'image-archives',
  'provided',
  'logs',
  'run',
  'kubeconfig',
  'metrics-token',
  RECORD_FILE,
];
const isPartial = (entry: string): boolean =>
  OWN_ENTRIES.some((own) => entry.startsWith(`${own}.`)) && entry.endsWith('.partial');

export async function readRecord(home: string): Promise<SandboxRecord> {
  if (!hasSandbox(home)) throw new Error(`There is no sandbox in ${home}; start one with "fleetkeel up"`);
  const path = join(home, RECORD_FILE);
  let stored: unknown;
  try {
    stored = JSON.parse(new TextDecoder().decode(await readFile(path)));
  } catch (cause) {
    throw new Error(`Cannot read ${path}: ${messageOf(cause)}`, { cause });
  }
  if (Number(valueAt(stored, 'format')) > FORMAT) {
    throw new Error(`${path} is from a newer Fleetkeel; upgrade to use this sandbox`);
  }
  const { data, error } = schema.safeParse(stored);
  if (data) return data;
  const [problem] = error.issues;
  throw new Error(`Cannot read ${path}: ${problem?.path.join('.')}: ${problem?.message}`);
}

export async function hasMachines(home: string): Promise<boolean> {
  return hasSandbox(home) && (await readRecord(home)).machines !== undefined;
}

export function checkUnit({ members }: SandboxRecord, unit: string): void {
  const units = ['hub', 'fleet', 'management', ...members.map(({ name }) => name)];
  if (!units.includes(unit)) throw new Error(`The sandbox has no ${unit}; it has ${units.join(', ')}`);
}

export function writeRecord(home: string, record: SandboxRecord): Promise<void> {
  return writePrivateFile(join(home, RECORD_FILE), `${JSON.stringify(record, undefined, 2)}\n`);
}

/** Refuses a folder that holds other things: its files could be overwritten, and its mode would change. */
export async function claimFolder(home: string): Promise<void> {
  await mkdir(home, { recursive: true, mode: 0o700 });
  if (!hasSandbox(home) && !(await readdir(home)).every(isPartial)) {
    throw new Error(`${home} is not empty and holds no sandbox; name a new or empty folder with --dir`);
  }
  await chmod(home, 0o700);
}

export async function newRecord(etcdVersion: string): Promise<SandboxRecord> {
  const taken: number[] = [];
  const next = async (): Promise<number> => {
    const free = await freePort(taken);
    taken.push(free);
    return free;
  };
  const ports = {
    hub: await next(),
    fleet: await next(),
    management: await next(),
  };
  return { format: FORMAT, etcdVersion, ports, members: [] };
}

export async function withPort(record: SandboxRecord, name: 'webhooks' | 'tunnel'): Promise<SandboxRecord> {
  const { ports, members } = record;
  const chosen =
    ports[name] ?? (await freePort([...Object.values(ports), ...members.map((member) => member.port)]));
  return { ...record, ports: { ...ports, [name]: chosen } };
}

export async function withMembers(record: SandboxRecord, count: number): Promise<SandboxRecord> {
  const members = [...record.members];
  if (count < members.length) {
    throw new Error(
      `This sandbox has ${members.length} members, and "up" removes none; use "fleetkeel unjoin", or "fleetkeel down --delete" to start over`,
    );
  }
  while (members.length < count) {
    const taken = [...Object.values(record.ports), ...members.map((member) => member.port)];
    members.push({ name: `member${members.length + 1}`, port: await freePort(taken), joined: false });
  }
  return { ...record, members };
}

/** Puts the last `count` members in pull mode. The others keep theirs. */
export function withPullMembers(record: SandboxRecord, count = 0): SandboxRecord {
  const first = record.members.length - count;
  if (first < 0) {
    throw new Error(`--pull ${count} is more than the sandbox's ${record.members.length} members`);
  }
  const chosen = record.members.slice(first);
  const pushed = chosen.find(({ joined, pull }) => joined && !pull);
  if (pushed) {
    throw new Error(
      `${pushed.name} has joined in push mode, and "up" changes no member's mode; add members with --members, or use "fleetkeel down --delete" to start over`,
    );
  }
  const members = record.members.map((member) =>
    chosen.includes(member) ? { ...member, pull: true } : member,
  );
  return { ...record, members };
}

/** Removes what the sandbox made, and the folder unless someone put more there. Returns what is left. */
export async function removeFolder(home: string): Promise<string[]> {
  for (const entry of OWN_ENTRIES) refuseMountsIn(join(home, entry));
  for (const entry of [...(await readdir(home)).filter(isPartial), ...OWN_ENTRIES]) {
    await rm(join(home, entry), { recursive: true, force: true });
  }
  const left = await readdir(home);
  // A link or a mount point cannot be removed this way, and is the user's own.
  if (left.length === 0) await rmdir(home).catch(() => left);
  return left;
}
