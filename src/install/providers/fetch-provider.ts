import type { Fetched } from './components.ts';
import type { ProviderConfig } from './config.ts';
import { chooseRelease } from './releases.ts';
import { providerRepository } from './repository.ts';
import type { NamedProvider, Progress } from './request.ts';

/** The components file of the named release, or of the latest that follows one of the contracts. */
export async function fetchProvider(
  config: ProviderConfig,
  { name, type, label, version }: NamedProvider,
  contracts: readonly string[],
  progress: Progress,
): Promise<Fetched> {
  const repository = providerRepository(config, { name, type, label }, progress);
  const release = await chooseRelease(repository, version, contracts, progress);
  return { name, type, label, ...release, file: await repository.read(release.version, repository.mainFile) };
}
