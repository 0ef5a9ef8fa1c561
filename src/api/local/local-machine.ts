import { z } from 'zod';
import { defineKind, type ObjectOf } from '../../runtime/crd.ts';
import { conditionColumn } from '../fields.ts';
import * as fields from '../lifecycle/fields.ts';
import { addresses } from '../lifecycle/machine.ts';
import { INFRASTRUCTURE_GROUP, underContract, VERSION } from './contract.ts';
import { provisioning } from './local-cluster.ts';

const common = { group: INFRASTRUCTURE_GROUP, version: VERSION, categories: fields.CATEGORIES };

/** A simulated node or a real machine, whichever its sandbox has. */
export const LocalMachine = underContract(
  defineKind({
    ...common,
    kind: 'LocalMachine',
    plural: 'localmachines',
    description: 'A simulated node or a real machine, whichever its sandbox has.',
    rules: [
      {
        rule: 'size(self.metadata.name) <= 63',
        message: 'the name of a LocalMachine is its host name, and has at most 63 characters',
      },
    ],
    spec: z.object({ providerID: z.string().describe('Set by the provider.').optional() }).default({}),
    status: z.object({
      ...fields.commonStatus,
      initialization: provisioning.optional(),
      addresses: addresses.optional(),
    }),
    columns: [
      conditionColumn('Ready'),
      { name: 'Reason', type: 'string', jsonPath: '.status.conditions[?(@.type=="Ready")].reason' },
      { name: 'Address', type: 'string', jsonPath: '.status.addresses[?(@.type=="InternalIP")].address' },
    ],
  }),
);
export type LocalMachine = ObjectOf<typeof LocalMachine>;

/** What the LocalMachines of a MachineDeployment or a control plane are made from. */
export const LocalMachineTemplate = underContract(
  defineKind({
    ...common,
    kind: 'LocalMachineTemplate',
    plural: 'localmachinetemplates',
    description: 'What the LocalMachines of a MachineDeployment or a control plane are made from.',
    spec: z.object({
      template: z.object({ metadata: fields.templateMetadata.optional(), spec: z.object({}).default({}) }),
    }),
  }),
);
