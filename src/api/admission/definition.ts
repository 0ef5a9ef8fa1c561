import { z } from 'zod';
import type { CustomResourceDefinition } from '../../kube/kinds.ts';
import type { KubeObject } from '../../kube/object.ts';
import type { CustomKind } from '../../runtime/crd.ts';
import { POLICY_GROUP } from './keys.ts';

/** What the definitions of all five kinds have in common. */
export const KUBEWARDEN = { group: POLICY_GROUP, version: 'v1', categories: ['kubewarden'] };

/** In the status of a template on the fleet API. */
export const members = z.int().describe('On the fleet API: how many members it is placed on.').optional();

/** Also serves a kind under its deprecated version, whose fields are a subset of these. */
export function alsoAsAlpha<T extends KubeObject>(kind: CustomKind<T>): CustomKind<T> {
  function crd(): CustomResourceDefinition {
    const { spec, ...definition } = kind.crd();
    const alpha = spec.versions.map((version) => ({
      ...version,
      name: 'v1alpha2',
      storage: false,
      deprecated: true,
    }));
    return { ...definition, spec: { ...spec, versions: [...spec.versions, ...alpha] } };
  }
  return { ...kind, crd };
}
