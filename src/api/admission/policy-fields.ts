import { z } from 'zod';
import { conditionsSchema } from '../../runtime/conditions-schema.ts';
import { freeForm, labelSelector, rule } from '../fields.ts';
import { members } from './definition.ts';
import { DEFAULT_SERVER } from './keys.ts';

// The fields of the four kinds of policy. The limits on lengths let the API server bound the cost of their rules.

type Rule = [expression: string, message: string];

const seconds = z.int().min(2).max(30);
const QUALIFIED_NAME = /^([a-z0-9]([-a-z0-9.]*[a-z0-9])?\/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$/;
const name = z.string().min(1).max(253);

const matchRule = z.object({
  apiGroups: z.array(z.string().max(253)).max(100).optional(),
  apiVersions: z.array(name).min(1),
  resources: z.array(name).min(1).max(200),
  operations: z.array(z.enum(['CREATE', 'UPDATE', 'DELETE', 'CONNECT', '*'])).min(1),
  scope: z.enum(['Cluster', 'Namespaced', '*']).optional(),
});

export const matchFields = {
  policyServer: z
    .string()
    .max(63)
    .meta(rule('self == oldSelf', 'policyServer cannot change'))
    .default(DEFAULT_SERVER),
  mode: z
    .enum(['protect', 'monitor'])
    .describe('monitor logs what it would deny, and lets everything in. It may change in both directions.')
    .default('protect'),
  rules: z.array(matchRule).min(1).max(100),
  failurePolicy: z
    .enum(['Fail', 'Ignore'])
    .describe('What happens when the server does not answer. By default Fail, and in monitor mode Ignore.')
    .optional(),
  backgroundAudit: z.boolean().describe('Whether existing objects are scanned.').default(true),
  matchPolicy: z.enum(['Exact', 'Equivalent']).optional(),
  matchConditions: z
    .array(
      z.object({
        name: z.string().max(317).regex(QUALIFIED_NAME),
        expression: z.string().regex(/\S/),
      }),
    )
    .max(64)
    .meta({ 'x-kubernetes-list-type': 'map', 'x-kubernetes-list-map-keys': ['name'] })
    .optional(),
  objectSelector: labelSelector.optional(),
  sideEffects: z.enum(['None', 'NoneOnDryRun']).optional(),
  timeoutSeconds: seconds.describe('How long the API server waits.').default(10),
};

export const moduleFields = {
  module: z
    .string()
    .min(1)
    .max(2048)
    .describe('A registry://, https://, http:// or file:// address. With no scheme, a registry.'),
  settings: freeForm.optional(),
  timeoutEvalSeconds: seconds.describe('How long one evaluation may take. By default 2.').optional(),
};

export const contextAwareResources = z
  .array(z.object({ apiVersion: z.string(), kind: z.string() }))
  .describe('The kinds that the module may read from the cluster.')
  .optional();

export const singleFields = {
  ...moduleFields,
  mutating: z.boolean().describe('Whether the module may change the object.'),
  message: z.string().describe("Replaces the module's own message in a denial.").optional(),
};

export const clusterFields = {
  namespaceSelector: labelSelector.optional(),
  allowInsideAdmissionControllerNamespace: z
    .boolean()
    .describe(
      "Applies it also in the controller's namespace and Fleetkeel's others, which are exempt by default.",
    )
    .optional(),
};

/** The fields of a group whose members have this shape. */
export function groupFields<Member extends z.ZodType>(
  member: Member,
): { expression: z.ZodString; message: z.ZodString; policies: z.ZodRecord<z.ZodString, Member> } {
  return {
    expression: z.string().min(1).max(4096).describe('Such as signed() || (pinned() && !latest()).'),
    message: z.string().min(1),
    policies: z.record(z.string(), member).meta({ minProperties: 1, maxProperties: 100 }),
  };
}

export const SINGLE_RULES: Rule[] = [
  [
    '!has(self.timeoutEvalSeconds) || self.timeoutEvalSeconds <= self.timeoutSeconds',
    'timeoutEvalSeconds cannot be greater than timeoutSeconds',
  ],
];

const WORD = '[_a-zA-Z][_a-zA-Z0-9]*';
const OPERAND = String.raw`[\s!(]*(${WORD}\s*\(\s*\)|true|false)[\s)]*`;
const RESERVED =
  'true|false|null|in|as|break|const|continue|else|for|function|if|import|let|loop|package|namespace|return|var|void|while';

export const GROUP_RULES: Rule[] = [
  [
    `self.policies.all(name, name.matches('^${WORD}$') && !name.matches('^(${RESERVED})$'))`,
    'a name in policies must be a CEL identifier, and no reserved word',
  ],
  [
    String.raw`self.expression.matches(r'^${OPERAND}((&&|\|\||==|!=)${OPERAND})*$') &&
      size(self.expression.split('(')) == size(self.expression.split(')'))`,
    'expression may only call members, as name(), and join them with parentheses and the operators !, &&, ||, == and !=',
  ],
  [
    `self.expression.findAll('${WORD}').all(name, name in self.policies || name == 'true' || name == 'false')`,
    'expression calls a member that is not in policies',
  ],
  [
    'self.policies.map(name, self.policies[name].?timeoutEvalSeconds.orValue(0)).sum() <= self.timeoutSeconds',
    "the sum of the members' timeoutEvalSeconds cannot be greater than timeoutSeconds",
  ],
];

// Whoever may write in one namespace must not get to see all that is there, nor to block the reports about it.
export const NAMESPACED_RULES: Rule[] = [
  [
    "!self.rules.exists(r, has(r.apiGroups) && '*' in r.apiGroups && ('*' in r.resources || '*/*' in r.resources))",
    'a namespaced policy cannot have wildcards for both apiGroups and resources',
  ],
  [
    `!self.rules.exists(r, has(r.apiGroups) && ('*' in r.apiGroups || 'wgpolicyk8s.io' in r.apiGroups) &&
      r.resources.exists(name, name in ['*', '*/*', 'policyreports'] || name.startsWith('policyreports/')))`,
    'a namespaced policy cannot match policyreports.wgpolicyk8s.io',
  ],
];

const auditSummary = z.object({
  pass: z.int(),
  fail: z.int(),
  error: z.int(),
  skipped: z.array(z.string()).describe('What the scan had to leave out, and why.').optional(),
});
export type AuditSummary = z.infer<typeof auditSummary>;

export const policyStatus = z.object({
  policyStatus: z.enum(['unscheduled', 'scheduled', 'pending', 'active']),
  mode: z.enum(['protect', 'monitor', 'unknown']).describe('The mode that is in force.').optional(),
  conditions: conditionsSchema,
  audit: auditSummary.describe('How existing objects fared in the last scan.').optional(),
  members,
  activeOn: z.int().describe('On the fleet API: how many members evaluate it as it now is.').optional(),
  enforcedOn: z.int().describe('On the fleet API: how many of those do so in protect mode.').optional(),
});
