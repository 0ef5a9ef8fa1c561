import { isRecord, parseJson, valueAt } from '../../kube/json.ts';
import { MalformedError, type Task } from './protocol.ts';

/** The request in a body, and its id. Throws `MalformedError`. */
export function readRequest(task: Task): { request: unknown; uid: string } {
  if (task.type === 'settings') return { request: undefined, uid: '' };
  const request = valueAt(jsonIn(task.body), 'request');
  const uid = valueAt(request, 'uid');
  if (request === undefined) throw new MalformedError('The body has no field request');
  if (task.type === 'raw') return { request, uid: typeof uid === 'string' ? uid : '' };
  if (!isRecord(request) || typeof uid !== 'string') {
    throw new MalformedError('The body is not an AdmissionReview: it has no request.uid');
  }
  return { request, uid };
}

function jsonIn(body: string): unknown {
  try {
    return parseJson(body);
  } catch {
    // The parser's own message quotes the text, which may be part of a Secret.
    throw new MalformedError('The body is not JSON, or is cut short');
  }
}
