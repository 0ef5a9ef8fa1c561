import { messageOf } from '../../kube/errors.ts';
import { PREFIX } from './rewrite.ts';

/** Without the excerpt of the source, which would show it as it was rewritten. */
export function explain(error: unknown): string {
  const summary = error instanceof Error && 'summary' in error ? error.summary : undefined;
  return (typeof summary === 'string' ? summary : messageOf(error)).replaceAll(PREFIX, '');
}
