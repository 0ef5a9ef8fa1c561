import { definitionName } from '../../src/api/lifecycle/contract.ts';

// The kinds of a provider that knows only the contracts: once under the new, and once under the old.

const KINDS = [
  'Cluster',
  'ControlPlane',
  'Machine',
  'MachineTemplate',
  'MachinePool',
  'Config',
  'ConfigTemplate',
];

function provider(prefix, contract) {
  const apiGroup = 'infrastructure.cluster.x-k8s.io';
  const kinds = KINDS.map((name) => {
    const kind = `${prefix}${name}`;
    return [
      name,
      { apiVersion: `${apiGroup}/v1`, kind, reference: (target) => ({ apiGroup, kind, name: target }) },
    ];
  });
  const definitions = kinds.map(([, { kind }]) => {
    const name = definitionName({ apiGroup, kind });
    const schema = { openAPIV3Schema: { type: 'object', 'x-kubernetes-preserve-unknown-fields': true } };
    return {
      apiVersion: 'apiextensions.k8s.io/v1',
      kind: 'CustomResourceDefinition',
      metadata: {
        name,
        labels: { [`cluster.x-k8s.io/${contract}`]: 'v1alpha1_v1', 'clusterctl.cluster.x-k8s.io': '' },
      },
      spec: {
        group: apiGroup,
        scope: 'Namespaced',
        names: { kind, plural: name.split('.')[0] },
        versions: [{ name: 'v1', served: true, storage: true, schema, subresources: { status: {} } }],
      },
    };
  });
  const done = (inNew, inOld) =>
    contract === 'v1beta2' ? { initialization: { [inNew]: true } } : { [inOld]: true };
  return {
    ...Object.fromEntries(kinds),
    contract,
    definitions,
    /** Statuses, as its contract spells them. */
    provisioned: done('provisioned', 'ready'),
    initialized: { ...done('controlPlaneInitialized', 'initialized'), ready: true },
    dataSecretCreated: done('dataSecretCreated', 'ready'),
  };
}

export const NewProvider = provider('Modern', 'v1beta2');
export const OldProvider = provider('Vintage', 'v1beta1');
export const STAND_IN_DEFINITIONS = [...NewProvider.definitions, ...OldProvider.definitions];
