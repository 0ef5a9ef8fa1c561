import type { Client } from '../../kube/client.ts';
import type { ClusterConfig } from '../../kube/config.ts';
import { hashJson, sameJson, valueAt } from '../../kube/json.ts';
import { ConfigMap, ServiceAccount, type Secret } from '../../kube/kinds.ts';
import { typeMeta } from '../../kube/object.ts';
import { secretText } from '../../kube/secrets.ts';
import { formatKubeconfig } from '../../kube/write-kubeconfig.ts';
import { PUBLISHED_ADDRESS } from '../gateway/ends.ts';
import { ISSUED_FOR, secretFor } from './certificates.ts';
import { FLEET_ACCOUNT, SECRETS } from './names.ts';

const TOKEN_SECONDS = 7 * 86_400;
const SPENT_BEFORE_RENEWAL = 1 / 4;

/** The server's kubeconfig for the fleet API, which it reaches as the hub does. The stored one stays until it is due. */
export async function fleetAccessSecret(
  fleet: Client,
  config: ClusterConfig,
  stored: Secret | undefined,
  now: number,
): Promise<Secret> {
  const address = { ...config, namespace: undefined, user: undefined };
  // A token dies with its account, as when the fleet API has lost its data.
  const issuedFor = hashJson([address, (await fleet.get(ServiceAccount, FLEET_ACCOUNT)).metadata.uid]);
  let files = { value: secretText(stored, 'value'), 'renew-at': secretText(stored, 'renew-at') };
  if (
    stored?.metadata.annotations?.[ISSUED_FOR] !== issuedFor ||
    !files.value ||
    !(Number(files['renew-at']) > now)
  ) {
    const answer = await fleet.post(ServiceAccount, FLEET_ACCOUNT, 'token', {
      spec: { expirationSeconds: TOKEN_SECONDS },
    });
    const life = Date.parse(String(valueAt(answer, 'status', 'expirationTimestamp'))) - now;
    const user = { token: String(valueAt(answer, 'status', 'token')) };
    files = {
      value: formatKubeconfig({ fleet: { ...address, user } }),
      'renew-at': String(Math.round(now + Math.max(life * SPENT_BEFORE_RENEWAL, 60_000))),
    };
  }
  return secretFor('fleet-access', SECRETS['fleet-access'], files, issuedFor);
}

/** Tells the fleet's users where the HTTPS server is, or that there is none. */
export async function publishAddress(
  fleet: Client,
  address: { server: string; 'ca.crt': string } | undefined,
): Promise<void> {
  if (sameJson((await fleet.find(ConfigMap, PUBLISHED_ADDRESS))?.data, address)) return;
  await (address
    ? fleet.apply({ ...typeMeta(ConfigMap), metadata: PUBLISHED_ADDRESS, data: address }, { force: true })
    : fleet.delete(ConfigMap, PUBLISHED_ADDRESS));
}
