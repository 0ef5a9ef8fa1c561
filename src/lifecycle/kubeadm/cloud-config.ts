import type { ConfigSpec } from '../../api/kubeadm/config.ts';
import { templateYaml } from './template-yaml.ts';

const HEADER = '## template: jinja\n#cloud-config\n';

/** cloud-init takes the codes of `fdisk`. Any other value is such a code already. */
const PARTITION_CODES = new Map([
  ['Linux', '83'],
  ['LinuxSwap', '82'],
  ['LinuxRAID', 'fd'],
  ['LVM', '8e'],
  ['Fat32', '0c'],
  ['NTFS', '07'],
  ['LinuxExtended', '85'],
]);

/** The user data for a config whose Secrets are read. It names only the modules that have something to do. */
export function cloudConfig(spec: ConfigSpec, kubeadmCommand: string): string {
  const { files, preKubeadmCommands = [], postKubeadmCommands = [], users, ntp, diskSetup } = spec;
  const modules = {
    bootcmd: spec.bootCommands,
    write_files: files?.map(({ path, owner, permissions, encoding, append, content = '' }) => ({
      path,
      owner: owner || undefined,
      permissions: permissions || undefined,
      encoding,
      append: append || undefined,
      content,
    })),
    runcmd: [...preKubeadmCommands, kubeadmCommand, ...postKubeadmCommands],
    users: users?.map(userOf),
    ntp,
    disk_setup: Object.fromEntries((diskSetup?.partitions ?? []).map((each) => [each.device, diskOf(each)])),
    fs_setup: diskSetup?.filesystems?.map(filesystemOf),
    mounts: spec.mounts,
  };
  const used = Object.entries(modules).filter(([, settings = {}]) => Object.keys(settings).length > 0);
  return HEADER + templateYaml(Object.fromEntries(used));
}

type Disks = Required<NonNullable<ConfigSpec['diskSetup']>>;
type Item<List> = List extends (infer T)[] ? T : never;

function userOf(user: Item<ConfigSpec['users']>): object {
  return withoutBlanks({
    name: user.name,
    gecos: user.gecos,
    groups: user.groups,
    primary_group: user.primaryGroup,
    homedir: user.homeDir,
    shell: user.shell,
    inactive: user.inactive || undefined,
    passwd: user.passwd,
    lock_passwd: user.lockPassword,
    sudo: user.sudo,
    ssh_authorized_keys: user.sshAuthorizedKeys,
  });
}

function diskOf({ tableType, layout, diskLayout, overwrite }: Item<Disks['partitions']>): object {
  const shares = diskLayout?.map(({ percentage, partitionType }) =>
    partitionType ? [percentage, asNumber(PARTITION_CODES.get(partitionType) ?? partitionType)] : percentage,
  );
  return { table_type: tableType, layout: shares?.length ? shares : (layout ?? false), overwrite };
}

function filesystemOf({ partition = '', replaceFS, extraOpts, ...rest }: Item<Disks['filesystems']>): object {
  return withoutBlanks({
    ...rest,
    partition: asNumber(partition),
    replace_fs: replaceFS,
    extra_opts: extraOpts,
  });
}

/** cloud-init's schema wants a number wherever the text is one. */
function asNumber(text: string): string | number {
  return /^(0|[1-9]\d*)$/.test(text) ? Number(text) : text;
}

function withoutBlanks(fields: Record<string, string | number | boolean | string[] | undefined>): object {
  return Object.fromEntries(Object.entries(fields).filter(([, value = '']) => String(value) !== ''));
}
