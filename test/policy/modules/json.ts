// Just enough JSON: values stay text, which must have no white space between its tokens.

const QUOTE = 34;
const BACKSLASH = 92;

/** The parts of an array, or the keys and values of an object in turn. */
export function parts(json: string): string[] {
  const found: string[] = [];
  let depth = 0;
  let start = 1;
  for (let at = 0; at < json.length; at++) {
    const code = json.charCodeAt(at);
    if (code === QUOTE) {
      for (at++; json.charCodeAt(at) !== QUOTE; at++) if (json.charCodeAt(at) === BACKSLASH) at++;
    } else if (code === 91 || code === 123) depth++;
    else if (code === 93 || code === 125 ? --depth === 0 : depth === 1 && (code === 44 || code === 58)) {
      if (at > start) found.push(json.slice(start, at));
      start = at + 1;
    }
  }
  return found;
}

/** The value at a dotted path, or nothing. */
export function get(json: string, path: string): string {
  const keys = path.split('.');
  for (let step = 0; step < keys.length; step++) {
    const all = parts(json);
    json = '';
    for (let index = 0; index + 1 < all.length; index += 2) {
      if (all[index] === quote(keys[step])) json = all[index + 1];
    }
  }
  return json;
}

/** An object with one field set. */
export function set(json: string, key: string, value: string): string {
  const all = parts(json);
  let fields = '';
  for (let index = 0; index + 1 < all.length; index += 2) {
    if (all[index] !== quote(key)) fields += `${all[index]}:${all[index + 1]},`;
  }
  return `{${fields}${quote(key)}:${value}}`;
}

export function quote(text: string): string {
  return `"${text.replaceAll('\\', '\\\\').replaceAll('"', '\\"')}"`;
}

/** For a string with no escapes. */
export function unquote(json: string): string {
  return json.slice(1, -1);
}

export function addressOf(buffer: ArrayBuffer): usize {
  return changetype<usize>(buffer);
}

export const ACCEPTED = '{"accepted":true}';

export function denied(message: string): string {
  return `{"accepted":false,"message":${quote(message)}}`;
}
