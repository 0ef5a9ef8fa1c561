import type { Connection } from '../../runtime/connection.ts';
import type { Scope } from '../../runtime/scope.ts';
import { Auditor } from '../audit/auditor.ts';
import { PolicyContext, type ControllerSettings } from './context.ts';
import { keepDefaultServer } from './default-server.ts';
import { dropOldFinalizers, sweepWebhooks } from './leftovers.ts';
import { Observer } from './observer.ts';
import { startPolicyControllers } from './policy-controller.ts';
import { startServerController } from './server-controller.ts';

export interface PolicyOptions extends ControllerSettings {
  /** 0 for no audit. */
  auditIntervalMs: number;
}

/** Runs all that the role `policy-controller` does on one cluster, until the scope stops. Its CRDs must be there. */
export function startPolicy(scope: Scope, cluster: Connection, options: PolicyOptions): void {
  const context = new PolicyContext(cluster, options);
  const observer = new Observer(scope, context);
  startServerController(scope, context, observer);
  startPolicyControllers(
    scope,
    context,
    observer,
    new Auditor(scope, context, observer, options.auditIntervalMs),
  );
  sweepWebhooks(scope, context);
  dropOldFinalizers(scope, context);
  if (options.ownImage) keepDefaultServer(scope, context, options.ownImage);
}
