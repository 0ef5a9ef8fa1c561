import { z } from 'zod';
import { hashJson } from '../kube/json.ts';

// What Fleetkeel's server tells the controller, at GET /policies. Kubewarden's has no such route.

export const REPORT_PATH = '/policies';

const policyReport = z.object({
  /** Of its entry in policies.yml. */
  revision: z.string(),
  state: z.enum(['loading', 'loaded', 'failed']),
  message: z.string().optional(),
  /** An earlier version of it answers meanwhile. */
  isEarlierServing: z.boolean().optional(),
});

export const serverReport = z.object({
  policies: z.record(z.string(), policyReport),
  /** The serial number of the certificate that it serves with. */
  certificate: z.string().optional(),
});

export type LoadState = z.infer<typeof policyReport>;
export type ServerReport = z.infer<typeof serverReport>;

export function revisionOf(entry: unknown): string {
  return hashJson(entry);
}
