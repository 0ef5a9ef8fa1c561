import { z } from 'zod';
import { defineKind, type ObjectOf } from '../../runtime/crd.ts';
import { conditionColumn, freeForm, refused, rule } from '../fields.ts';
import * as fields from '../lifecycle/fields.ts';
import { BOOTSTRAP_GROUP } from './keys.ts';
import { clusterConfiguration, initConfiguration, joinConfiguration } from './kubeadm-fields.ts';

const text = z.string().optional();
const flag = z.boolean().optional();
const texts = z.array(z.string());

const fromSecret = z.object({ secret: z.object({ name: z.string(), key: z.string() }) }).optional();

const file = z
  .object({
    path: z.string().min(1),
    owner: text,
    permissions: text,
    encoding: z.enum(['base64', 'gzip', 'gzip+base64']).optional(),
    append: flag,
    content: text,
    contentFrom: fromSecret,
    contentFormat: z.enum(['Raw', 'Template']).optional(),
  })
  .meta(
    rule(
      "!has(self.contentFrom) || !has(self.content) || self.content == ''",
      'a file has either content or contentFrom, not both',
    ),
  );
export type ConfigFile = z.output<typeof file>;

const user = z
  .object({
    name: z.string().min(1),
    gecos: text,
    groups: text,
    homeDir: text,
    inactive: flag,
    shell: text,
    passwd: text,
    passwdFrom: fromSecret,
    primaryGroup: text,
    lockPassword: flag,
    sudo: text,
    sshAuthorizedKeys: texts.optional(),
  })
  .meta(
    rule('!has(self.passwd) || !has(self.passwdFrom)', 'a user has either passwd or passwdFrom, not both'),
  );

const diskSetup = z.object({
  partitions: z
    .array(
      z.object({
        device: z.string(),
        layout: flag,
        diskLayout: z
          .array(z.object({ percentage: z.int().min(1).max(100), partitionType: text }))
          .optional(),
        overwrite: flag,
        tableType: z.enum(['mbr', 'gpt']).optional(),
      }),
    )
    .optional(),
  filesystems: z
    .array(
      z.object({
        device: z.string(),
        filesystem: z.string(),
        label: text,
        partition: text,
        overwrite: flag,
        replaceFS: text,
        extraOpts: texts.optional(),
      }),
    )
    .optional(),
});

export const configSpec = z.object({
  clusterConfiguration: clusterConfiguration.describe('For the first machine of a cluster.').optional(),
  initConfiguration: initConfiguration.describe('For the first machine of a cluster.').optional(),
  joinConfiguration: joinConfiguration.describe('For every other machine.').optional(),
  files: z.array(file).max(200).optional(),
  bootCommands: texts.describe('Run early, at every boot.').optional(),
  preKubeadmCommands: texts.optional(),
  postKubeadmCommands: texts.optional(),
  users: z.array(user).max(100).optional(),
  ntp: z.object({ enabled: flag, servers: texts.optional() }).optional(),
  diskSetup: diskSetup.optional(),
  mounts: z.array(texts).optional(),
  verbosity: fields.count.describe("Of kubeadm's log.").optional(),
  format: refused('format ignition (Ignition)', z.enum(['cloud-config', 'ignition']), "self != 'ignition'"),
  ignition: refused('ignition (Ignition)', freeForm),
});
export type ConfigSpec = z.output<typeof configSpec>;

/** How one machine, or every machine of a pool, becomes a Node. */
export const KubeadmConfig = defineKind({
  group: BOOTSTRAP_GROUP,
  version: 'v1beta2',
  kind: 'KubeadmConfig',
  plural: 'kubeadmconfigs',
  categories: fields.CATEGORIES,
  description: 'How a machine becomes a Node. It is turned into cloud-init data that runs kubeadm.',
  spec: configSpec.optional(),
  status: z.object({
    ...fields.commonStatus,
    initialization: z.object({ dataSecretCreated: flag }).optional(),
    dataSecretName: text,
    deprecated: fields.deprecatedStatus(fields.FAILURE),
  }),
  columns: [conditionColumn('Ready')],
});
export type KubeadmConfig = ObjectOf<typeof KubeadmConfig>;

/** What a MachineDeployment makes each Machine's KubeadmConfig from. */
export const KubeadmConfigTemplate = defineKind({
  group: BOOTSTRAP_GROUP,
  version: 'v1beta2',
  kind: 'KubeadmConfigTemplate',
  plural: 'kubeadmconfigtemplates',
  categories: fields.CATEGORIES,
  description: "What each new Machine's KubeadmConfig is copied from.",
  spec: z
    .object({
      template: z.object({ metadata: fields.templateMetadata.optional(), spec: configSpec.optional() }),
    })
    .optional(),
});
export type KubeadmConfigTemplate = ObjectOf<typeof KubeadmConfigTemplate>;
