import { isRecord, sameJson, stringifyJson, valueAt } from '../../kube/json.ts';
import type { Answer } from '../guest.ts';
import type { Verdict } from './protocol.ts';

const LONGEST_TEXT = 16_384;
const MOST_NOTES = 100;

type Operation = { op: 'add' | 'replace'; path: string; value: unknown } | { op: 'remove'; path: string };

/** A guest's answer, checked and bounded, with its mutation as a patch of `original`. */
export function verdictOf(answer: Answer, uid: string, request: unknown, original: unknown): Verdict {
  const {
    accepted,
    message,
    code,
    mutated_object: mutated,
    warnings,
    audit_annotations: annotations,
  } = answer;
  if (typeof accepted !== 'boolean') throw new Error('The module did not say whether it accepts the request');
  const verdict = {
    uid,
    allowed: accepted,
    message: typeof message === 'string' ? bounded(message) : undefined,
    code: typeof code === 'number' && code === (code & 0xff_ff) ? code : undefined,
    warnings: Array.isArray(warnings) ? warnings.slice(0, MOST_NOTES).map(bounded) : undefined,
    auditAnnotations: isRecord(annotations)
      ? Object.fromEntries(
          Object.entries(annotations)
            .slice(0, MOST_NOTES)
            .map((entry) => entry.map(bounded)) as [string, string][],
        )
      : undefined,
  };
  if (!accepted) return verdict;
  if (mutated === undefined || mutated === null) {
    return typeof answer.patch === 'string' ? { ...verdict, patch: answer.patch } : verdict;
  }
  if (valueAt(request, 'operation') === 'DELETE') {
    throw new Error('The module tried to change an object that is being deleted');
  }
  const operations = patchBetween(original, mutated);
  return operations.length === 0
    ? verdict
    : { ...verdict, patch: Buffer.from(stringifyJson(operations)).toString('base64') };
}

export function bounded(text: unknown): string {
  return (typeof text === 'string' ? text : stringifyJson(text)).slice(0, LONGEST_TEXT);
}

/** Lists are compared by position. The shortest patch would take quadratic time, and only the API server reads it. */
export function patchBetween(from: unknown, to: unknown, path = ''): Operation[] {
  if (sameJson(from, to)) return [];
  if (Array.isArray(from) && Array.isArray(to)) {
    return [
      ...from.slice(to.length).map((): Operation => ({ op: 'remove', path: `${path}/${to.length}` })),
      ...to.flatMap((value: unknown, index): Operation[] =>
        index < from.length
          ? patchBetween(from[index], value, `${path}/${index}`)
          : [{ op: 'add', path: `${path}/${index}`, value }],
      ),
    ];
  }
  if (!isRecord(from) || !isRecord(to)) return [{ op: 'replace', path, value: to }];
  return [...new Set([...Object.keys(from), ...Object.keys(to)])].flatMap((key): Operation[] => {
    const here = `${path}/${key.replaceAll('~', '~0').replaceAll('/', '~1')}`;
    if (!Object.hasOwn(to, key)) return [{ op: 'remove', path: here }];
    return Object.hasOwn(from, key)
      ? patchBetween(from[key], to[key], here)
      : [{ op: 'add', path: here, value: to[key] }];
  });
}
