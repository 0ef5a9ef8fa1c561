import { stringify, type ScalarTag, type Tags } from 'yaml';
import { stringifyString, stringTag } from 'yaml/util';
import { escapeForYaml } from './json.ts';
import { resolvePlain } from './yaml-scalars.ts';

// kubectl refuses some of these characters unless they are escaped, and takes others for line breaks.
const NEEDS_ESCAPE = /[^\n\x20-\x7E\xA0-\u2027\u202A-\uFEFE\uFF00-\uFFFD]/;
// A merge key, a document marker, or blank space at the start, which block scalars do not always keep.
const NEEDS_QUOTES = /^(<<$|=$|---|\.\.\.|\s)/;

const STRING: ScalarTag = {
  ...stringTag,
  stringify(item, context, ...callbacks) {
    const text = String(item.value);
    const isOrdinary = resolvePlain(text) === text && !NEEDS_QUOTES.test(text) && !NEEDS_ESCAPE.test(text);
    // `actualString` has the library also quote what other YAML 1.1 readers take for dates and times.
    if (isOrdinary) return stringifyString(item, { ...context, actualString: true }, ...callbacks);
    return escapeForYaml(JSON.stringify(text));
  },
};

/** Written out in full, a float such as 1e18 would come back as a bigint. */
const LARGE_FLOAT: ScalarTag = {
  tag: 'tag:yaml.org,2002:float',
  default: true,
  identify: (value) => Number.isInteger(value) && !Number.isSafeInteger(value),
  test: /^-?[\d.]+e\+\d+$/,
  resolve: Number,
  stringify: ({ value }) => Number(value).toExponential(),
};

/** The library's merge tag would write the string `<<` without its quotes. */
function customTags(tags: Tags): Tags {
  const kept = tags.filter((tag) => typeof tag === 'string' || !/:(str|merge)$/.test(tag.tag));
  return [STRING, LARGE_FLOAT, ...kept];
}

/** Writes YAML that kubectl reads back unchanged: the string `on` is quoted, for one. */
export function stringifyYaml(value: unknown): string {
  return stringify(value, {
    version: '1.1',
    customTags,
    merge: false,
    aliasDuplicateObjects: false,
    lineWidth: 0,
    doubleQuotedAsJSON: true,
  });
}
