import { z } from 'zod';
import type { ClusterConfig } from '../../kube/config.ts';
import type { Secret } from '../../kube/kinds.ts';
import { keyOf } from '../../kube/object.ts';
import { secretText } from '../../kube/secrets.ts';

const schema = z.object({
  member: z.string(),
  registration: z.string(),
  fleetId: z.string(),
  /** The fleet API, as the agent reaches it. */
  server: z.string(),
  ca: z.string().optional(),
  proxyUrl: z.string().optional(),
  certificate: z.string(),
  key: z.string(),
});

/** All that an agent keeps, each under its own key in a Secret on its member. It is a stored format. */
export type AgentState = z.infer<typeof schema>;

export function agentStateIn(secret: Secret): AgentState {
  const values = Object.keys(schema.shape).map((key) => [key, secretText(secret, key)]);
  const { data, error } = schema.safeParse(Object.fromEntries(values));
  if (data) return data;
  const missing = error.issues.map(({ path }) => path.join('.')).join(', ');
  throw new Error(`The Secret ${keyOf(secret.metadata)} lacks ${missing}; register this cluster again`);
}

/** Reaches the fleet API as the agent, always with the latest certificate. */
export function fleetConfigOf(latest: () => AgentState): ClusterConfig {
  const { server, ca, proxyUrl } = latest();
  return { name: 'fleet', server, ca, proxyUrl, user: { source: latest } };
}
