import { HUB_PROVIDER } from '../../api/provider/provider.ts';

/** In the order of installation. */
export const PROVIDER_TYPES = [
  { type: 'CoreProvider', prefix: '', field: 'core' },
  { type: 'BootstrapProvider', prefix: 'bootstrap-', field: 'bootstrap' },
  { type: 'ControlPlaneProvider', prefix: 'control-plane-', field: 'controlPlane' },
  { type: 'InfrastructureProvider', prefix: 'infrastructure-', field: 'infrastructure' },
  { type: 'IPAMProvider', prefix: 'ipam-', field: 'ipam' },
  { type: 'RuntimeExtensionProvider', prefix: 'runtime-extension-', field: 'runtimeExtension' },
  { type: 'AddonProvider', prefix: 'addon-', field: 'addon' },
] as const;

export type ProviderType = (typeof PROVIDER_TYPES)[number]['type'];

export const CORE = 'cluster-api';

export interface ProviderId {
  name: string;
  type: ProviderType;
  /** Both in one word, such as `infrastructure-aws`. It names folders, inventory entries and labels. */
  label: string;
}

export function identify(type: ProviderType, name: string): ProviderId {
  return { name, type, label: `${PROVIDER_TYPES[rankOf(type)]?.prefix ?? ''}${name}` };
}

/** Why no provider may be called so, if that is the case. */
export function nameProblem({ name, type, label }: ProviderId): string | undefined {
  if (label === HUB_PROVIDER) return `the label ${HUB_PROVIDER} is Fleetkeel's own`;
  if (label.length > 63 || !/^[a-z\d]+([.-]+[a-z\d]+)*$/.test(name) || name.includes('..')) {
    return 'a name has lower-case letters, digits, - and ., and with its type at most 63 characters';
  }
  if ((name === CORE) !== (type === 'CoreProvider')) return `the core provider, and no other, is ${CORE}`;
  return undefined;
}

export function inInstallOrder<T extends ProviderId>(providers: T[]): T[] {
  return providers.toSorted((left, right) => rankOf(left.type) - rankOf(right.type));
}

function rankOf(type: ProviderType): number {
  return PROVIDER_TYPES.findIndex((candidate) => candidate.type === type);
}
