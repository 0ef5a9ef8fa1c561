import type { Connection } from '../../runtime/connection.ts';
import { startController } from '../../runtime/controller.ts';
import type { Scope } from '../../runtime/scope.ts';
import type { AddOn } from './add-on.ts';
import { defaultsOf } from './configs.ts';
import { AddOnContext } from './context.ts';
import { notSupported, startDeployer } from './deployer.ts';
import { startInstaller } from './installer.ts';

/** Runs these add-ons on the members that are to have them, until the scope stops. */
export function startAddOns(scope: Scope, management: Connection, fleet: Connection, addOns: AddOn[]): void {
  const context = new AddOnContext(management, fleet, addOns);
  reportOnDefinitions(scope, context);
  startInstaller(scope, context);
  startDeployer(scope, context);
}

function reportOnDefinitions(scope: Scope, context: AddOnContext): void {
  const { management, definitions } = context;
  const controller = startController(scope, {
    name: 'add-on-definition',
    cluster: management,
    for: definitions,
    async reconcile(definition, { status }) {
      const addOn = context.addOnNamed(definition.metadata.name);
      if (!addOn) return void status.set(notSupported(definition.metadata.name, context));
      status.set({
        type: 'Supported',
        status: 'True',
        reason: 'Supported',
        message: 'It is part of Fleetkeel',
      });
      const { references } = context.resolve(addOn, definition, defaultsOf(definition));
      status.assign({
        defaultconfigReferences: references.map(({ group, resource, desiredConfig }) => ({
          group,
          resource,
          desiredConfig,
        })),
      });
    },
  });
  for (const { kind } of context.configKinds()) {
    controller.watches(management.informer(kind), () => definitions.list().map(({ metadata }) => metadata));
  }
}
