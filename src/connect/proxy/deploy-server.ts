import { ANNOTATIONS, LABELS } from '../../api/add-on/keys.ts';
import type { ManagedProxyConfiguration } from '../../api/add-on/proxy-configuration.ts';
import type { ClusterConfig } from '../../kube/config.ts';
import { Secret, Service } from '../../kube/kinds.ts';
import { timestamp } from '../../kube/object.ts';
import { secretText } from '../../kube/secrets.ts';
import { renewalTime } from '../../pki/certificates.ts';
import type { Connection } from '../../runtime/connection.ts';
import type { StatusDraft } from '../../runtime/status.ts';
import { EXPOSED_SERVICES, parseExposedServices } from '../gateway/exposed.ts';
import { addressesOf } from './addresses.ts';
import type { AgentSettings } from './agent-objects.ts';
import { bundleOf, keepAuthorities } from './authorities.ts';
import { certificateSecrets } from './certificates.ts';
import { fleetAccessSecret, publishAddress } from './fleet-access.ts';
import { SECRETS } from './names.ts';
import { serverObjects } from './server-objects.ts';
import type { Site } from './site.ts';

export interface ProxyHub {
  management: Connection;
  managementConfig: ClusterConfig;
  fleet: Connection;
  fleetConfig: ClusterConfig;
  /** The hub's own, on the management cluster. */
  namespace: string;
}

/** What every member's agent is told, or why there is nothing to tell yet. */
export type Offer = Omit<AgentSettings, 'member' | 'clusterId'> | string;

type Status = StatusDraft<ManagedProxyConfiguration>;

const SIGNED: Record<string, string> = {
  'proxy-server': 'ProxyServerSecretSigned',
  'agent-server': 'AgentServerSecretSigned',
  'proxy-client': 'ProxyClientSecretSigned',
  'user-server': 'UserServerSecretSigned',
};

/** Makes the server's namespace match a configuration that has an entrypoint, and reports on it. */
export async function deployServer(
  configuration: ManagedProxyConfiguration,
  site: Site,
  hub: ProxyHub,
  status: Status,
): Promise<Offer> {
  const { proxyServer, proxyAgent } = configuration.spec;
  const now = site.scope.services.clock.now();
  const stored = (name: string): Secret | undefined => site.find(Secret, name);
  const balancer = proxyServer.entrypoint?.loadBalancerService.name ?? '';
  const addresses = addressesOf(configuration, site.find(Service, balancer));
  const authorities = await keepAuthorities(hub.management, hub.namespace, now);
  const secrets = [
    ...(await certificateSecrets(configuration, { addresses, authorities, now }, stored)),
    await fleetAccessSecret(hub.fleet.client, hub.fleetConfig, stored(SECRETS['fleet-access']), now),
  ];
  await site.keep(
    [...secrets, ...serverObjects(configuration, pullSecretOf(configuration, hub))],
    configuration,
  );
  reportSigned(secrets, status);
  status.set({
    type: 'ProxyServerDeployed',
    status: 'True',
    reason: 'SuccessfullyDeployed',
    message: `Replicas: ${proxyServer.replicas}`,
  });

  const ca = bundleOf(authorities.servers);
  await publishAddress(hub.fleet.client, addresses.users && { server: addresses.users.origin, 'ca.crt': ca });
  const exposed = readExposed(site, status);
  if (!addresses.agents) {
    const message = `The Service ${site.namespace}/${balancer} has no load balancer address yet`;
    status.set({ type: 'EntrypointReady', status: 'False', reason: 'WaitingForLoadBalancer', message });
    return message;
  }
  const server = addresses.agents.origin;
  status.set({ type: 'EntrypointReady', status: 'True', reason: 'Known', message: `Agents dial ${server}` });
  return {
    entrypoint: { server, ca },
    exposed,
    serviceAuthorities: proxyAgent.additionalServiceCAConfigMap || undefined,
  };
}

/** Takes the server away. Members' enrolments and the CAs stay, so that agents return with it. */
export async function removeServer(
  configuration: ManagedProxyConfiguration,
  site: Site,
  hub: ProxyHub,
  status: Status,
): Promise<void> {
  await site.keep([], configuration);
  await publishAddress(hub.fleet.client, undefined);
  for (const type of [...Object.values(SIGNED), 'ServicesExposed']) status.remove(type);
}

function reportSigned(secrets: Secret[], status: Status): void {
  for (const secret of secrets) {
    const type = SIGNED[secret.metadata.labels?.[LABELS.purpose] ?? ''];
    const expiry = timestamp(renewalTime(secretText(secret, 'tls.crt') ?? '', 1));
    if (type) status.set({ type, status: 'True', reason: 'SuccessfullySigned', message: `Expiry:${expiry}` });
  }
}

function readExposed(site: Site, status: Status): AgentSettings['exposed'] {
  const { services, problems } = parseExposedServices(site.exposedServices());
  const source = `the ConfigMap ${site.namespace}/${EXPOSED_SERVICES}`;
  const type = 'ServicesExposed';
  status.set(
    problems.length > 0
      ? {
          type,
          status: 'False',
          reason: 'InvalidEntries',
          message: `Passed over in ${source}: ${problems.join('; ')}`,
        }
      : { type, status: 'True', reason: 'Listed', message: `Entries in ${source}: ${services.length}` },
  );
  return services;
}

/** Only a Secret of that type: the annotation must not be a way to have any other copied. */
function pullSecretOf(
  { metadata }: ManagedProxyConfiguration,
  { management, namespace }: ProxyHub,
): Secret | undefined {
  const name = metadata.annotations?.[ANNOTATIONS.imagePullSecret] ?? '';
  const secret = management.informer(Secret, { namespace }).get({ namespace, name });
  return secret?.type?.startsWith('kubernetes.io/docker') ? secret : undefined;
}
