import type * as apiextensions from 'kubernetes-types/apiextensions/v1.js';
import type * as apps from 'kubernetes-types/apps/v1.js';
import type * as coordination from 'kubernetes-types/coordination/v1.js';
import type * as core from 'kubernetes-types/core/v1.js';
import type * as rbac from 'kubernetes-types/rbac/v1.js';
import { kindOf, type Typed } from './object.ts';

// Common built-in kinds. Each name is both the kind to pass to a client and the type of its objects.

export type ConfigMap = Typed<core.ConfigMap>;
export const ConfigMap = kindOf<ConfigMap>('v1', 'ConfigMap');

export type Event = Typed<core.Event>;
export const Event = kindOf<Event>('v1', 'Event');

export type Namespace = Typed<core.Namespace>;
export const Namespace = kindOf<Namespace>('v1', 'Namespace');

export type Node = Typed<core.Node>;
export const Node = kindOf<Node>('v1', 'Node');

export type Pod = Typed<core.Pod>;
export const Pod = kindOf<Pod>('v1', 'Pod');

export type Secret = Typed<core.Secret>;
export const Secret = kindOf<Secret>('v1', 'Secret');

export type Service = Typed<core.Service>;
export const Service = kindOf<Service>('v1', 'Service');

export type ServiceAccount = Typed<core.ServiceAccount>;
export const ServiceAccount = kindOf<ServiceAccount>('v1', 'ServiceAccount');

export type Deployment = Typed<apps.Deployment>;
export const Deployment = kindOf<Deployment>('apps/v1', 'Deployment');

export type Lease = Typed<coordination.Lease>;
export const Lease = kindOf<Lease>('coordination.k8s.io/v1', 'Lease');

export type ClusterRole = Typed<rbac.ClusterRole>;
export const ClusterRole = kindOf<ClusterRole>('rbac.authorization.k8s.io/v1', 'ClusterRole');

export type ClusterRoleBinding = Typed<rbac.ClusterRoleBinding>;
export const ClusterRoleBinding = kindOf<ClusterRoleBinding>(
  'rbac.authorization.k8s.io/v1',
  'ClusterRoleBinding',
);

export type Role = Typed<rbac.Role>;
export const Role = kindOf<Role>('rbac.authorization.k8s.io/v1', 'Role');

export type RoleBinding = Typed<rbac.RoleBinding>;
export const RoleBinding = kindOf<RoleBinding>('rbac.authorization.k8s.io/v1', 'RoleBinding');

export type CustomResourceDefinition = Typed<apiextensions.CustomResourceDefinition>;
export const CustomResourceDefinition = kindOf<CustomResourceDefinition>(
  'apiextensions.k8s.io/v1',
  'CustomResourceDefinition',
);
