import { DEFAULT_IMAGE, PACKAGE } from '../../api/package.ts';
import { formatEndpoint, parseEndpoint } from './endpoint.ts';
import { DEFAULT_NAMESPACE } from './names.ts';
import { SERVICE_TYPES, SETTINGS_FORMAT, type Settings } from './settings.ts';

/** What the user asked for, each under the name of its flag. What is left out stays as it is installed. */
export interface Choices {
  image?: string | undefined;
  imagePullSecret?: string | undefined;
  fleetApi?: Settings['fleetApi'] | undefined;
  fleetEndpoint?: string | undefined;
  fleetServiceType?: string | undefined;
  fleetApiserverArg?: string[] | undefined;
  etcdReplicas?: number | undefined;
  etcdImage?: string | undefined;
  kubeImageRepository?: string | undefined;
  storageClass?: string | undefined;
}

const KUBE_IMAGE_REPOSITORY = 'registry.k8s.io';
const ETCD_IMAGE = 'etcd:3.6.5-0';

const FOR_AN_INSTALLED_API = [
  'fleetServiceType',
  'fleetApiserverArg',
  'etcdReplicas',
  'etcdImage',
  'kubeImageRepository',
  'storageClass',
] as const;

// The installation would not work, or would lose its encryption, with another value for one of these.
const FIXED_ARGUMENTS =
  /^--(etcd-(servers|cafile|certfile|keyfile|prefix)|encryption-provider-config|tls-(cert|private-key)-file|client-ca-file|secure-port|anonymous-auth|service-account-signing-key-file)(=|$)/;
const IMAGE = /^[a-z\d][\w.:/@-]{0,510}$/i;
const OBJECT_NAME = /^[a-z\d]([a-z\d.-]{0,251}[a-z\d])?$/;

/** The settings to install with. Throws if a choice is malformed, would be ignored, or cannot be changed. */
export function chooseSettings(
  stored: Settings | undefined,
  choices: Choices,
  namespace = DEFAULT_NAMESPACE,
  mayHoldData = true,
): Settings {
  const before = stored ?? defaultSettings(namespace);
  const fleetApi = choices.fleetApi ?? before.fleetApi;
  checkChoices(choices, fleetApi);
  // An empty value takes a setting back.
  const optional = (key: 'imagePullSecret' | 'fleetEndpoint' | 'storageClass'): string | undefined =>
    (choices[key] ?? before[key]) || undefined;
  // A node's address, which `init` may have chosen itself, leads nowhere without the NodePort.
  const leavesNodePort =
    before.fleetServiceType === 'NodePort' && (choices.fleetServiceType ?? 'NodePort') !== 'NodePort';
  const endpoint = leavesNodePort ? choices.fleetEndpoint || undefined : optional('fleetEndpoint');
  const repository = choices.kubeImageRepository?.replace(/\/$/, '') ?? before.kubeImageRepository;
  const settings: Settings = {
    ...before,
    version: PACKAGE.version,
    image: choices.image ?? imageAfter(before),
    imagePullSecret: optional('imagePullSecret'),
    fleetApi,
    fleetEndpoint: endpoint && formatEndpoint(parseEndpoint(endpoint)),
    fleetServiceType:
      SERVICE_TYPES.find((type) => type === choices.fleetServiceType) ?? before.fleetServiceType,
    fleetApiserverArg: choices.fleetApiserverArg?.filter(Boolean).map(asArgument) ?? before.fleetApiserverArg,
    etcdReplicas: (choices.etcdReplicas as 1 | 3 | undefined) ?? before.etcdReplicas,
    etcdImage: fleetApi === 'installed' ? (choices.etcdImage ?? etcdImageIn(repository, before)) : undefined,
    kubeImageRepository: repository,
    storageClass: optional('storageClass'),
  };
  if (stored && mayHoldData) checkChange(stored, settings);
  return settings;
}

function defaultSettings(namespace: string): Settings {
  if (!/^[a-z\d]([a-z\d-]{0,61}[a-z\d])?$/.test(namespace)) {
    throw new Error(`--target-namespace ${namespace} is not the name of a namespace`);
  }
  return {
    format: SETTINGS_FORMAT,
    version: PACKAGE.version,
    namespace,
    image: DEFAULT_IMAGE,
    fleetApi: 'installed',
    fleetServiceType: 'ClusterIP',
    fleetApiserverArg: [],
    etcdReplicas: 1,
    kubeImageRepository: KUBE_IMAGE_REPOSITORY,
  };
}

/** An image that is tagged with its version follows an upgrade. Of any other, the next one cannot be guessed. */
function imageAfter({ image, version }: Settings): string {
  if (version === PACKAGE.version) return image;
  const prefix = [':', ':v'].find((start) => image.endsWith(`${start}${version}`));
  if (prefix) return `${image.slice(0, -version.length)}${PACKAGE.version}`;
  throw new Error(
    `The installed image, ${image}, is of ${version}; name that of ${PACKAGE.version} with --image`,
  );
}

/** It moves with the repository that it came from, and keeps its version. */
function etcdImageIn(repository: string, { etcdImage, kubeImageRepository }: Settings): string {
  if (!etcdImage) return `${repository}/${ETCD_IMAGE}`;
  const isFromThere = etcdImage.startsWith(`${kubeImageRepository}/etcd:`);
  return isFromThere ? repository + etcdImage.slice(kubeImageRepository.length) : etcdImage;
}

function asArgument(text: string): string {
  const argument = `--${text.replace(/^--/, '')}`;
  const [name] = argument.split('=');
  if (!/^--[a-z][a-z\d-]*(=|$)/.test(argument)) {
    throw new Error(`--fleet-apiserver-arg ${name} is not an argument such as --oidc-client-id=fleet`);
  }
  if (FIXED_ARGUMENTS.test(argument)) {
    throw new Error(`--fleet-apiserver-arg cannot set ${name}: the installation depends on its own value`);
  }
  return argument;
}

function checkChoices(choices: Choices, fleetApi: Settings['fleetApi']): void {
  const refuse = (key: keyof Choices, why: string): never => {
    throw new Error(`--${key.replace(/[A-Z]/g, (letter) => `-${letter.toLowerCase()}`)} ${why}`);
  };
  for (const key of ['image', 'etcdImage', 'kubeImageRepository'] as const) {
    if (!IMAGE.test(choices[key] ?? 'none')) {
      refuse(key, `"${choices[key]}" cannot be part of an image's name`);
    }
  }
  for (const key of ['imagePullSecret', 'storageClass'] as const) {
    if (!OBJECT_NAME.test(choices[key] || 'none')) {
      refuse(key, `"${choices[key]}" is not the name of an object`);
    }
  }
  if (![1, 3].includes(choices.etcdReplicas ?? 1)) refuse('etcdReplicas', 'must be 1 or 3');
  if (!SERVICE_TYPES.some((type) => type === (choices.fleetServiceType ?? type))) {
    refuse('fleetServiceType', `must be one of ${SERVICE_TYPES.join(', ')}`);
  }
  const unused = FOR_AN_INSTALLED_API.find((key) => choices[key] !== undefined);
  if (unused && fleetApi !== 'installed') refuse(unused, 'is only for a fleet API that init installs');
  if (choices.fleetEndpoint && fleetApi === 'none') refuse('fleetEndpoint', 'needs a fleet API');
}

function checkChange(stored: Settings, wanted: Settings): void {
  if (stored.fleetApi === 'none') return;
  if (stored.fleetApi !== wanted.fleetApi) {
    const has =
      stored.fleetApi === 'installed' ? 'a fleet API of its own' : 'a fleet API from --fleet-kubeconfig';
    throw new Error(
      `This hub has ${has}, and without it the fleet would be abandoned; leave that choice as it is`,
    );
  }
  if (stored.etcdReplicas !== wanted.etcdReplicas) {
    throw new Error(`--etcd-replicas cannot change: etcd was founded with ${stored.etcdReplicas}`);
  }
}
