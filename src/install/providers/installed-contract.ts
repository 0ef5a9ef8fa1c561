import type { ProviderConfig } from './config.ts';
import type { Installed } from './inventory.ts';
import { releaseAt } from './releases.ts';
import { providerRepository } from './repository.ts';
import type { Progress } from './request.ts';

/** The contract of an installed provider, or undefined for a built-in, which honours them all. */
export async function contractOf(
  provider: Installed,
  config: ProviderConfig,
  progress: Progress,
): Promise<string | undefined> {
  if (provider.builtIn || provider.contract) return provider.contract;
  return (await releaseAt(providerRepository(config, provider, progress), provider.version)).contract;
}

/** The inventory with every contract filled in. */
export async function withContracts(
  inventory: Installed[],
  config: ProviderConfig,
  progress: Progress,
): Promise<Installed[]> {
  const providers: Installed[] = [];
  for (const provider of inventory) {
    providers.push({ ...provider, contract: await contractOf(provider, config, progress) });
  }
  return providers;
}
