import { ManifestError } from '../../kube/input.ts';

/** Literal text, or `${...}`. */
export type Piece = string | Reference;

export interface Reference {
  name: string;
  /** As it is written, such as `:=` or `%%`; empty for none, and `length` for `${#NAME}`. */
  operator: string;
  operands: Piece[];
}

const NESTING_LIMIT = 32;
const NAME = /[\p{L}\p{Nd}_]+/uy;
const OPERATOR = /:[=?+-]|[=:]|[,^]{1,2}|\/[/#%]?|##?|%%?/y;

/** Splits a template into text and references, by clusterctl's grammar. Throws `ManifestError`. */
export function parseTemplate(text: string, source: string): Piece[] {
  return new Parser(text.replace(/\$\{\s*([\w$]+)\s*\}/g, '${$1}'), source).template();
}

class Parser {
  readonly #text: string;
  readonly #source: string;
  #at = 0;
  /** Where the outermost open reference starts, which is the place to show for a missing brace. */
  #opened = 0;

  constructor(text: string, source: string) {
    this.#text = text;
    this.#source = source;
  }

  template(): Piece[] {
    const pieces: Piece[] = [];
    const marks = /\$[${]/g;
    for (let mark = marks.exec(this.#text); mark; mark = marks.exec(this.#text)) {
      pieces.push(this.#text.slice(this.#at, mark.index));
      this.#opened = mark.index;
      this.#at = marks.lastIndex;
      pieces.push(mark[0] === '$$' ? '$' : this.#reference(1));
      marks.lastIndex = this.#at;
    }
    return [...pieces, this.#text.slice(this.#at)];
  }

  #reference(depth: number): Reference {
    if (depth > NESTING_LIMIT) throw this.#error(`variables are nested more than ${NESTING_LIMIT} deep`);
    const isLength = this.#skip('#');
    const name = this.#match(NAME);
    if (!name) throw this.#error('${ is not followed by the name of a variable');
    const operator = isLength ? 'length' : this.#match(OPERATOR);
    const operands = this.#operands(operator, depth);
    if (!this.#skip('}')) throw this.#error(`\${${name} has no closing brace, or an unknown operator`);
    return { name, operator, operands };
  }

  #operands(operator: string, depth: number): Piece[] {
    if (/^(:.|=)$/.test(operator)) {
      const pieces: Piece[] = [];
      while (!this.#isAtEnd()) pieces.push(this.#operand('}', depth));
      return pieces;
    }
    if (operator === ':') {
      const offset = this.#operand(':}', depth);
      return this.#match(/:+/y) ? [offset, this.#operand('}', depth)] : [offset];
    }
    if (operator.startsWith('/')) {
      const pattern = this.#operand('/}', depth, true);
      if (!this.#match(/\/+/y)) throw this.#error('a replacement is written ${NAME/old/new}');
      return this.#isAtEnd() ? [pattern] : [pattern, this.#operand('}', depth, true)];
    }
    return /^[#%]/.test(operator) ? [this.#operand('}', depth)] : [];
  }

  /** One reference, or text up to the next reference or one of the `stops`. */
  #operand(stops: string, depth: number, hasEscapes = false): Piece {
    if (this.#skip('${')) return this.#reference(depth + 1);
    const start = this.#at;
    while (this.#at < this.#text.length && !this.#text.startsWith('${', this.#at)) {
      if (hasEscapes && this.#match(/\$\$|\\[/\\]/y)) continue;
      if (stops.includes(this.#text.charAt(this.#at))) break;
      this.#at++;
    }
    if (this.#at === start) throw this.#error('an operator has nothing after it');
    const text = this.#text.slice(start, this.#at);
    return hasEscapes ? text.replace(/\$\$|\\[/\\]/g, (escape) => escape.slice(1)) : text;
  }

  #isAtEnd(): boolean {
    return this.#at >= this.#text.length || this.#text[this.#at] === '}';
  }

  #skip(text: string): boolean {
    const isThere = this.#text.startsWith(text, this.#at);
    if (isThere) this.#at += text.length;
    return isThere;
  }

  #match(pattern: RegExp): string {
    pattern.lastIndex = this.#at;
    const [text = ''] = pattern.exec(this.#text) ?? [];
    this.#at += text.length;
    return text;
  }

  #error(what: string): ManifestError {
    const line = this.#text.slice(0, this.#opened).split('\n').length;
    return new ManifestError(`${this.#source}:${line}: ${what}; write $\${ for a literal \${`);
  }
}
