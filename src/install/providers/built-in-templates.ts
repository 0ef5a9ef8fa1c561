import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import type { Repository } from './repository.ts';
import { findTextFile } from './text-file.ts';

const TEMPLATES = fileURLToPath(new URL('../../../templates', import.meta.url));
const DEFAULT = 'cluster-template.yaml';

/** The templates that come with this package. Where a provider has no default one, its last flavour stands in. */
export function builtInTemplates(label: string, defaultFlavor: string | undefined): Pick<Repository, 'read'> {
  const folder = join(TEMPLATES, label);
  const files = readdirSync(folder).toSorted();
  return {
    async read(_version, wanted) {
      const name =
        wanted !== DEFAULT ? wanted : defaultFlavor ? `cluster-template-${defaultFlavor}.yaml` : files.at(-1);
      const file = name && files.includes(name) && (await findTextFile(join(folder, name)));
      if (file) return file;
      const flavors = files.flatMap((each) => /^cluster-template-(.+)\.yaml$/.exec(each)?.[1] ?? []);
      throw new Error(
        `${label} has no ${name}; ${flavors.length > 0 ? `its flavors are ${flavors.join(', ')}` : 'leave out --flavor'}`,
      );
    },
  };
}
