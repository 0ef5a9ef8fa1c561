import type { Status } from 'kubernetes-types/meta/v1.js';
import { oneLine } from './errors.ts';
import type { HttpResponse } from './exchange.ts';
import { escapeForYaml, parseJson, stringifyJson, valueAt } from './json.ts';

// How values become the text of a request, and how an answer's text becomes a value.

export type Query = Record<string, string | number | boolean | string[] | undefined>;

const RESPONSE_LIMIT = 480 * 1024 * 1024;

export function queryString(query: Query = {}): string {
  const parameters = new URLSearchParams();
  for (const [name, value] of Object.entries(query)) {
    for (const item of [value ?? []].flat()) parameters.append(name, String(item));
  }
  return parameters.size > 0 ? `?${parameters.toString()}` : '';
}

/** JSON that means the same as YAML, which is how the server reads the body of an apply. */
export function requestBody(value: unknown): string | undefined {
  return value === undefined ? undefined : escapeForYaml(stringifyJson(value));
}

/** The body's text as it arrives. It throws, and does not just end, if the body is cut short. */
export async function* readPieces({ body, wasCancelled }: HttpResponse): AsyncGenerator<string, void> {
  yield* body.setEncoding('utf8') as AsyncIterable<string>;
  if (wasCancelled?.()) throw Object.assign(new Error('the answer was cut short'), { code: 'ECONNRESET' });
}

/** The body as parsed JSON, or as text if it is anything else. */
export async function readAnswer(response: HttpResponse): Promise<unknown> {
  let text = '';
  for await (const piece of readPieces(response)) {
    if (text.length + piece.length > RESPONSE_LIMIT) {
      throw new RangeError('the answer is larger than 480 MiB; ask for smaller pages');
    }
    text += piece;
  }
  if (!response.headers['content-type']?.includes('json')) return text;
  try {
    return parseJson(text);
  } catch {
    // The parser's own message quotes the text, which may be part of a Secret.
    throw Object.assign(new Error('the answer was cut short or is not JSON'), { code: 'ECONNRESET' });
  }
}

/** Why a request was refused, also if it was a gateway that refused it. */
export async function readStatus(response: HttpResponse): Promise<Status> {
  const answer = await readAnswer(response).catch(() => undefined);
  if (valueAt(answer, 'kind') === 'Status') return answer as Status;
  const said = typeof answer === 'string' ? oneLine(answer).slice(0, 200) : '';
  return { code: response.status, message: `HTTP ${response.status} ${said}`.trim() };
}
