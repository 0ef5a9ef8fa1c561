import { PROVIDER_ANNOTATIONS, PROVIDER_LABELS } from '../../api/provider/provider.ts';
import type { Client } from '../../kube/client.ts';
import { poll } from '../../kube/clock.ts';
import { ApiError, DetailedError, messageOf } from '../../kube/errors.ts';
import { CustomResourceDefinition } from '../../kube/kinds.ts';
import type { KubeObject } from '../../kube/object.ts';
import { applyObjects } from './apply-components.ts';
import { CERT_MANAGER_GROUP, inApplyOrder, isDefinition, objectsIn, withMetadata } from './components.ts';
import type { ProviderConfig } from './config.ts';
import { withImages } from './images.ts';
import { prune } from './prune.ts';
import { openRepository, type Repository } from './repository.ts';
import type { Progress } from './request.ts';
import { definitionsToMigrate, migrateStoredVersions } from './stored-versions.ts';
import { isNewer, isVersion } from './versions.ts';

const NAME = 'cert-manager';
const DEFAULT_VERSION = 'v1.21.1';
const DEFAULT_URL = 'https://github.com/cert-manager/cert-manager/releases/latest/cert-manager.yaml';
const DEFAULT_TIMEOUT_MS = 600_000;
const LABELS = { [PROVIDER_LABELS.clusterctl]: '', [PROVIDER_LABELS.core]: NAME };
/** The object whose metadata tells who installed cert-manager, at which version, and whether that finished. */
const RECORD = `certificates.${CERT_MANAGER_GROUP}`;

export interface CertManagerPlan {
  /** Something else installs it, so Fleetkeel never changes it. */
  external: boolean;
  current?: string;
  next?: string;
}

export interface CertManagerStep {
  /** Absent if it is only to be waited for. */
  release?: { version: string; objects: KubeObject[] };
  timeoutMs: number;
}

/** Gives undefined if the cluster has no cert-manager. */
export async function planCertManager(
  client: Client,
  config: ProviderConfig,
  progress: Progress,
): Promise<(CertManagerPlan & { unfinished?: true }) | undefined> {
  const record = await client.find(CustomResourceDefinition, { name: RECORD }, { signal: progress.signal });
  if (!record) return undefined;
  const { labels = {}, annotations = {} } = record.metadata;
  if (config.certManager.externallyProvisioned || labels[PROVIDER_LABELS.core] !== NAME) {
    return { external: true };
  }
  const noted = annotations[PROVIDER_ANNOTATIONS.certManagerVersion] ?? '';
  const current = isVersion(noted) ? noted : undefined;
  const { version } = configured(config, progress);
  const next = !current || isNewer(version, current) ? version : undefined;
  if (PROVIDER_ANNOTATIONS.unfinished in annotations) {
    return { external: false, current, next: next ?? current, unfinished: true };
  }
  return { external: false, current, ...(next && { next }) };
}

/** Reads what it takes to have a working cert-manager. One that works is moved on only by an upgrade. */
export async function prepareCertManager(
  client: Client,
  config: ProviderConfig,
  purpose: 'install' | 'upgrade',
  progress: Progress,
): Promise<CertManagerStep> {
  const { timeout: timeoutMs = DEFAULT_TIMEOUT_MS, externallyProvisioned } = config.certManager;
  const plan = await planCertManager(client, config, progress);
  if (!plan && externallyProvisioned) {
    throw new Error(
      `${client.name} has no cert-manager; install it, or unset cert-manager.externallyProvisioned`,
    );
  }
  if (plan && !(plan.next && (purpose === 'upgrade' || plan.unfinished))) return { timeoutMs };

  const { repository, version: wanted } = configured(config, progress);
  const version = plan?.next ?? wanted;
  const { text, source } = await repository.read(version, repository.mainFile);
  const annotations = { [PROVIDER_ANNOTATIONS.certManagerVersion]: version };
  const objects = inApplyOrder(objectsIn(text, source))
    .map((object) => withImages(object, NAME, config.images))
    .map((object) => withMetadata(object, { labels: LABELS, annotations }));
  if (!objects.some(isRecordOfInstall)) {
    throw new Error(`${source} lacks the CRD ${RECORD}; check cert-manager.url`);
  }
  await definitionsToMigrate(client, objects, { signal: progress.signal });
  return { release: { version, objects }, timeoutMs };
}

export async function applyCertManager(
  client: Client,
  { release, timeoutMs }: CertManagerStep,
  progress: Progress,
): Promise<void> {
  if (release) {
    const { version, objects } = release;
    const call = { signal: progress.signal };
    const annotations = { [PROVIDER_ANNOTATIONS.unfinished]: 'true' };
    const marked = objects.map((each) =>
      isRecordOfInstall(each) ? withMetadata(each, { annotations }) : each,
    );
    progress.progress(`Installing cert-manager ${version}`);
    await migrateStoredVersions(client, objects, progress);
    await applyObjects(client, marked, call);
    await prune(client, { objects, labels: LABELS }, progress);
    await applyObjects(client, objects.filter(isRecordOfInstall), call);
  }
  await untilAccepting(client, timeoutMs, progress);
}

function configured(config: ProviderConfig, progress: Progress): { repository: Repository; version: string } {
  const repository = openRepository(config, NAME, config.certManager.url || DEFAULT_URL, progress);
  return { repository, version: config.certManager.version ?? repository.pinned ?? DEFAULT_VERSION };
}

function isRecordOfInstall(object: KubeObject): boolean {
  return isDefinition(object) && object.metadata.name === RECORD;
}

/** A dry run goes through cert-manager's webhook, and leaves nothing to clean up. */
async function untilAccepting(
  client: Client,
  timeoutMs: number,
  { progress, signal }: Progress,
): Promise<void> {
  const name = 'fleetkeel-probe';
  const common = { apiVersion: `${CERT_MANAGER_GROUP}/v1`, metadata: { name, namespace: 'default' } };
  const probes = [
    { ...common, kind: 'Issuer', spec: { selfSigned: {} } },
    { ...common, kind: 'Certificate', spec: { secretName: name, dnsNames: [name], issuerRef: { name } } },
  ];
  let problem: string | undefined;
  const accepts = async (): Promise<boolean> => {
    try {
      for (const probe of probes) await client.create(probe, { dryRun: true, signal });
      return true;
    } catch (error) {
      if (signal?.aborted || (error instanceof ApiError && [401, 403].includes(error.code))) throw error;
      if (!problem) progress('Waiting for cert-manager');
      problem = messageOf(error);
      return false;
    }
  };
  if (await poll(accepts, { timeoutMs, signal })) return;
  throw new DetailedError(`cert-manager accepts no certificates after ${Math.round(timeoutMs / 1000)} s`, [
    problem ?? '',
    'See its pods, or raise cert-manager.timeout in clusterctl.yaml.',
  ]);
}
