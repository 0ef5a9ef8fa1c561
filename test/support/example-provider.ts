import { cpSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { repository } from './cli.ts';

/** Publishes examples/operator in a local repository as the infrastructure provider `web-app`. Gives the clusterctl.yaml. */
export function publishExampleProvider(folder, version, variables = {}) {
  const releases = join(folder, 'repository', 'infrastructure-web-app');
  cpSync(join(repository, 'examples/operator/provider'), join(releases, version), { recursive: true });
  const url = join(releases, 'latest', 'infrastructure-components.yaml');
  const path = join(folder, 'clusterctl.yaml');
  writeFileSync(
    path,
    JSON.stringify({ providers: [{ name: 'web-app', type: 'InfrastructureProvider', url }], ...variables }),
  );
  return path;
}
