import semver from 'semver';
import type { Cluster } from '../../api/lifecycle/cluster.ts';
import { textAt, upgradeTarget, type External } from '../../api/lifecycle/contract.ts';
import { ANNOTATIONS } from '../../api/lifecycle/keys.ts';
import type { MachineSet } from '../../api/lifecycle/machine-set.ts';

const KUBELET_SKEW = 3;

/** Why a Machine of this set should not join the cluster now. */
export function preflightProblem(
  { metadata, spec }: MachineSet,
  cluster: Cluster,
  controlPlane: External | undefined,
): string | undefined {
  const planeVersion = semver.coerce(textAt(controlPlane?.object, 'spec', 'version'));
  if (!controlPlane || !planeVersion) return undefined;
  const { version, bootstrap } = spec.template.spec;
  const behind = planeVersion.minor - (semver.coerce(version)?.minor ?? planeVersion.minor);
  const target = upgradeTarget(controlPlane);
  const versions = `${version} and the control plane's v${planeVersion.version}`;
  const problems = {
    ControlPlaneIsStable: cluster.status?.initialization?.controlPlaneInitialized
      ? target && `the control plane is being upgraded to ${target}`
      : 'the control plane is not initialised yet',
    KubernetesVersionSkew:
      (behind < 0 || behind > KUBELET_SKEW) && `${versions} are outside Kubernetes' version skew`,
    KubeadmVersionSkew:
      behind !== 0 &&
      bootstrap.configRef?.kind === 'KubeadmConfigTemplate' &&
      `${versions} differ in their minor, and kubeadm joins only its own`,
  };
  const skipped =
    metadata.annotations?.[ANNOTATIONS.skipPreflightChecks]?.split(',').map((name) => name.trim()) ?? [];
  const [check, problem] =
    Object.entries(problems).find(([name, found]) => found && !skipped.includes(name)) ?? [];
  return problem && !skipped.includes('All') ? `${problem} (preflight check ${check})` : undefined;
}
