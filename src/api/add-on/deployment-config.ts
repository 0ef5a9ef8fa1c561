import { z } from 'zod';
import { defineKind, type ObjectOf } from '../../runtime/crd.ts';
import { refusedList } from '../fields.ts';
import { namespaceName, nodePlacement } from './fields.ts';
import { ADD_ON_GROUP } from './keys.ts';

const quantities = z.record(z.string(), z.union([z.int(), z.string()])).optional();

/** How an add-on's workloads are deployed on a member. */
export const AddOnDeploymentConfig = defineKind({
  group: ADD_ON_GROUP,
  version: 'v1alpha1',
  kind: 'AddOnDeploymentConfig',
  plural: 'addondeploymentconfigs',
  description: "How an add-on's workloads are deployed on a member. Of several, the later wins.",
  spec: z.object({
    agentInstallNamespace: namespaceName
      .describe('Left out or empty, the add-on stays where it is.')
      .optional(),
    customizedVariables: z
      .array(
        z.object({
          name: z
            .string()
            .max(255)
            .regex(/^[a-zA-Z_][_a-zA-Z0-9]*$/),
          value: z.string().max(1024).optional(),
        }),
      )
      .describe("Each becomes an environment variable of the add-on's containers.")
      .optional(),
    nodePlacement: nodePlacement.optional(),
    registries: z
      .array(
        z.object({
          source: z
            .string()
            .describe("The start of an image's name. Left out, it is all but the name's last part.")
            .optional(),
          mirror: z.string(),
        }),
      )
      .describe('The last that matches an image rewrites it.')
      .optional(),
    proxyConfig: z
      .object({
        httpProxy: z.string().optional(),
        httpsProxy: z.string().optional(),
        noProxy: z.string().describe("The member's API server is always added.").optional(),
        caBundle: z.string().meta({ format: 'byte' }).describe('The CAs of an https proxy.').optional(),
      })
      .optional(),
    resourceRequirements: z
      .array(
        z.object({
          containerID: z
            .string()
            .regex(/^(deployments|daemonsets|statefulsets|replicasets|jobs|cronjobs|pods|\*):.+:.+$/)
            .describe('<resource>:<name>:<container>, each of which may be *.'),
          resources: z.object({ limits: quantities, requests: quantities, claims: refusedList('claims') }),
        }),
      )
      .describe('The last that matches a container replaces its resources.')
      .optional(),
  }),
});
export type AddOnDeploymentConfig = ObjectOf<typeof AddOnDeploymentConfig>;
