import { ClusterManagementAddOn, ManagedClusterAddOn } from './add-on.ts';
import { AddOnDeploymentConfig } from './deployment-config.ts';
import { ManagedProxyConfiguration } from './proxy-configuration.ts';

/** On the management API. */
export const ADD_ON_KINDS = [
  AddOnDeploymentConfig,
  ClusterManagementAddOn,
  ManagedClusterAddOn,
  ManagedProxyConfiguration,
];
