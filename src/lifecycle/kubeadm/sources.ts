import { isUtf8 } from 'node:buffer';
import type { ConfigFile, ConfigSpec, KubeadmConfig } from '../../api/kubeadm/config.ts';
import type { Cluster } from '../../api/lifecycle/cluster.ts';
import { textAt } from '../../api/lifecycle/contract.ts';
import { Secret } from '../../kube/kinds.ts';
import { TerminalError } from '../../runtime/errors.ts';
import type { Lifecycle } from '../context.ts';
import { withV } from '../machines.ts';

type Source = NonNullable<ConfigFile['contentFrom']>;

const VERSION_FIELD = /\{\{ *\.controlPlane\.version *\}\}/g;

/** The config's spec, with what it takes from Secrets and from the control plane put in place. */
export async function withSources(
  lifecycle: Lifecycle,
  config: KubeadmConfig,
  cluster: Cluster,
): Promise<ConfigSpec> {
  const { files = [], users = [], ...rest } = config.spec ?? {};
  const { namespace } = config.metadata;

  async function read({ secret: { name, key } }: Source, purpose: string): Promise<Buffer> {
    const secret = await lifecycle.client.find(Secret, { namespace, name });
    const value = secret?.data?.[key];
    if (value !== undefined) return Buffer.from(value, 'base64');
    throw new Error(`Secret ${name}, for ${purpose}, ${secret ? `has no key ${key}` : 'does not exist'}`);
  }

  async function resolveFile({ contentFrom, ...given }: ConfigFile): Promise<ConfigFile> {
    const file = contentFrom ? withContent(given, await read(contentFrom, `the file ${given.path}`)) : given;
    if (file.contentFormat !== 'Template') return file;
    const reference = cluster.spec.controlPlaneRef;
    const controlPlane = reference && (await lifecycle.externals.get(reference, namespace));
    return rendered(file, withV(textAt(controlPlane?.object, 'spec', 'version')));
  }

  async function resolveUser({
    passwdFrom,
    ...user
  }: (typeof users)[number]): Promise<(typeof users)[number]> {
    if (!passwdFrom) return user;
    // `echo` and `mkpasswd` leave a line end, which no hash has.
    return { ...user, passwd: (await read(passwdFrom, `the user ${user.name}`)).toString().trimEnd() };
  }

  return {
    ...rest,
    files: await Promise.all(files.map(resolveFile)),
    users: await Promise.all(users.map(resolveUser)),
  };
}

function withContent(file: ConfigFile, bytes: Buffer): ConfigFile {
  if (isUtf8(bytes)) return { ...file, content: bytes.toString() };
  return {
    ...file,
    content: bytes.toString('base64'),
    encoding: file.encoding === 'gzip' ? 'gzip+base64' : 'base64',
  };
}

/** Of Go's templates, only the one field that there is. */
function rendered({ content = '', ...file }: ConfigFile, version: string | undefined): ConfigFile {
  if (content.replace(VERSION_FIELD, '').includes('{{')) {
    const message = `The file ${file.path} has contentFormat Template, of which Fleetkeel supports only {{ .controlPlane.version }}`;
    throw new TerminalError('UnsupportedTemplate', message);
  }
  if (!version && content.includes('{{')) {
    throw new Error(
      `The file ${file.path} needs {{ .controlPlane.version }}, and the control plane has no version`,
    );
  }
  return { ...file, content: content.replace(VERSION_FIELD, () => version ?? '') };
}
