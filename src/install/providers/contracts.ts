import semver from 'semver';
import { z } from 'zod';
import { DetailedError } from '../../kube/errors.ts';
import { parseDocuments } from '../../kube/yaml.ts';
import type { TextFile } from './text-file.ts';

/** Oldest first. */
export const CONTRACTS: readonly string[] = ['v1beta1', 'v1beta2'];

/** The contracts of the providers that work beside a core provider: its own, and the one before. */
export function compatibleWith(coreContract: string): string[] {
  return CONTRACTS.slice(0, CONTRACTS.indexOf(coreContract) + 1);
}

const metadata = z.object({
  apiVersion: z.literal('clusterctl.cluster.x-k8s.io/v1alpha3'),
  kind: z.literal('Metadata'),
  releaseSeries: z
    .array(z.object({ major: z.int().default(0), minor: z.int().default(0), contract: z.string().min(1) }))
    .min(1),
});

export type ReleaseSeries = z.output<typeof metadata>['releaseSeries'];

export function parseMetadata({ text, source }: TextFile): ReleaseSeries {
  const { data, error } = metadata.safeParse(parseDocuments(text, source)[0]?.value ?? {});
  if (data) return data.releaseSeries;
  throw new DetailedError(
    `${source} is not a provider's metadata`,
    error.issues.slice(0, 10).map(({ path, message }) => `${path.join('.') || 'the file'}: ${message}`),
  );
}

export function contractIn(series: ReleaseSeries, version: string): string | undefined {
  const [major, minor] = [semver.major(version), semver.minor(version)];
  return series.find((entry) => entry.major === major && entry.minor === minor)?.contract;
}
