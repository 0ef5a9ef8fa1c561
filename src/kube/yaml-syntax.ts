import { Composer, CST, Lexer, Parser, type ErrorCode, type ParsedNode } from 'yaml';
import { NESTING_LIMIT, TOO_DEEP, type Input, type ManifestError } from './input.ts';

// The library holds up to 500 bytes for each token of a document and 50 for each character of a scalar, so
// 64 MiB in one would exhaust the heap. No object comes near these limits; only a huge List can.
const TOKEN_LIMIT = 2_000_000;
const DOCUMENT_LIMIT = 16 * 1024 * 1024;
const TOO_LONG =
  'one YAML document is over 16 MiB or 2 million tokens; split it with --- or write it as JSON';
const UNPRINTABLE = /[^\t\n\x20-\x7E\x85\xA0-\uFFFD]/;

// The library's own messages quote the text.
const PROBLEMS: Partial<Record<ErrorCode, string>> = {
  BAD_DQ_ESCAPE: 'a backslash starts no known escape; double it, or use single quotes',
  BAD_INDENT: 'the indentation is wrong, or a bracket is not closed',
  BAD_SCALAR_START: 'a value starts with a reserved character; quote it',
  BLOCK_AS_IMPLICIT_KEY:
    'a mapping cannot start here; check the indentation, or quote a value with ": " in it',
  BLOCK_IN_FLOW: 'a comma or a closing bracket is missing',
  MISSING_CHAR: 'a quote, bracket, comma, colon or dash is missing, or the indentation is wrong',
  MULTILINE_IMPLICIT_KEY: 'a key runs over several lines; check for a missing colon, space or comma',
  TAB_AS_INDENT: 'a tab is used to indent; use spaces',
};

type Outcome = { roots: ParsedNode[] } | { error: ManifestError };

/** The syntax trees of a part of the input, with offsets from `start` and every scalar still text. */
export function parseTrees(input: Input, start: number, end: number): ParsedNode[] {
  const errorAt = (offset: number, what: string): ManifestError =>
    input.errorAt(Math.min(start + offset, end - 1), what);
  // Without a last line ending, kubectl adds one, and a block scalar keeps it.
  const text = input.text.slice(start, end) + (input.text[end - 1] === '\n' ? '' : '\n');
  if (text.length > DOCUMENT_LIMIT || hasTooManyTokens(text)) throw errorAt(0, TOO_LONG);
  const unprintable = text.search(UNPRINTABLE);
  if (unprintable >= 0) {
    throw errorAt(unprintable, 'a control character is not allowed; is this a text file?');
  }

  const strict = compose(tokens(new Lexer(), text, errorAt), errorAt);
  if ('roots' in strict) return strict.roots;
  const lenient = compose(tokens(lenientLexer(), text, errorAt), errorAt);
  if ('roots' in lenient) return lenient.roots;
  // The strict reading stops near a quote or bracket that was left open, where the lenient one runs on.
  throw strict.error;
}

/** Counting alone is quick and holds nothing. */
function hasTooManyTokens(text: string): boolean {
  if (text.length < TOKEN_LIMIT) return false;
  let count = 0;
  for (const lexeme of new Lexer().lex(text)) if (lexeme !== CST.SCALAR && ++count > TOKEN_LIMIT) return true;
  return false;
}

/** Checks the nesting while parsing, before anything recurses. */
function* tokens(lexer: Lexer, text: string, errorAt: Input['errorAt']): Generator<CST.Token> {
  const parser = new Parser();
  let previous = '';
  for (const lexeme of lexer.lex(text)) {
    // The library would report this at the end of the text, far from the quote.
    if (parser.offset + lexeme.length === text.length && previous !== CST.SCALAR && /^["']/.test(lexeme)) {
      throw errorAt(parser.offset, 'a quote is not closed');
    }
    previous = lexeme;
    yield* parser.next(lexeme);
    // Besides the collections, the stack holds the document and one scalar.
    if (parser.stack.length > NESTING_LIMIT + 2) throw errorAt(parser.offset - 1, TOO_DEEP);
  }
  yield* parser.end();
}

function compose(stream: Iterable<CST.Token>, errorAt: Input['errorAt']): Outcome {
  const composer = new Composer({
    schema: 'failsafe',
    resolveKnownTags: false,
    uniqueKeys: false,
    strict: false,
  });
  const fail = (offset: number, code: ErrorCode): Outcome => ({
    error: errorAt(offset, PROBLEMS[code] ?? 'this is not valid YAML or JSON'),
  });
  keepFirstErrorOnly(composer);
  const parsed: CST.Token[] = [];
  for (const token of stream) {
    parsed.push(token);
    if (token.type === 'error') break;
  }
  const roots: ParsedNode[] = [];
  for (const { errors, contents } of composer.compose(parsed, true)) {
    if (errors[0]) return fail(errors[0].pos[0], errors[0].code);
    if (contents) roots.push(contents);
  }
  return { roots };
}

// The two functions below adjust members that the library declares private. The tests notice if those change.

/** Garbage can have a mistake at every token, and the library would capture a stack trace for each. */
function keepFirstErrorOnly(composer: Composer): void {
  type Report = (source: unknown, code: ErrorCode, message: string, isWarning?: boolean) => void;
  const report = Reflect.get(composer, 'onError') as Report;
  let failed = false;
  const onError: Report = (source, code, message, isWarning) => {
    if (isWarning || failed) return;
    failed = true;
    report(source, code, message);
  };
  Object.assign(composer, { onError });
}

/** Inside quotes and brackets kubectl pays no heed to indentation, and many manifests rely on that. */
function lenientLexer(): Lexer {
  const lexer = new Lexer();
  for (const name of ['parseQuotedScalar', 'parseFlowCollection']) {
    const step = Reflect.get(lexer, name) as () => Generator<string, string>;
    Reflect.set(lexer, name, function* (this: { indentNext: number }) {
      const { indentNext } = this;
      this.indentNext = 0;
      const next = yield* step.call(this);
      this.indentNext = indentNext;
      return next;
    });
  }
  return lexer;
}
