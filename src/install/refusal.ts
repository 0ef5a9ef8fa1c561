import type { UntypedObject } from '../kube/object.ts';

interface Narrowing {
  objectSelector?: { matchLabels: Record<string, string> };
  /** A CEL condition on the request. */
  when?: string;
}

/** A ValidatingAdmissionPolicy and its binding, which refuse the requests for which `expression` is false. */
export function refusal(
  name: string,
  [group, resources, operations]: [string, string[], string[]],
  validation: { expression: string; message: string },
  { objectSelector, when }: Narrowing = {},
): UntypedObject[] {
  const header = { apiVersion: 'admissionregistration.k8s.io/v1', metadata: { name } };
  const resourceRules = [{ apiGroups: [group], apiVersions: ['*'], resources, operations }];
  return [
    {
      ...header,
      kind: 'ValidatingAdmissionPolicy',
      spec: {
        matchConstraints: { resourceRules, objectSelector },
        ...(when && { matchConditions: [{ name: 'applies', expression: when }] }),
        validations: [validation],
      },
    },
    {
      ...header,
      kind: 'ValidatingAdmissionPolicyBinding',
      spec: { policyName: name, validationActions: ['Deny'] },
    },
  ];
}
