import type { ASTNode } from '@marcbachmann/cel-js';
import { patternOf } from '../regex.ts';

// The CEL library differs from Kubernetes' in ways that no function of ours can override. So an expression is parsed,
// written out again in terms that both agree on, and that is what runs.

/** Functions whose built-in version is wrong. Ours are registered with this prefix. */
const REPLACED = new Set([
  'matches',
  'lowerAscii',
  'upperAscii',
  'split',
  'join',
  'substring',
  'indexOf',
  'lastIndexOf',
]);
/** Functions whose results `Budget` counts. */
const COUNTED = new Set(['bytes', 'string', 'hex', 'base64', 'base64_encode', 'base64_decode', 'format']);
const TAKING_PATTERNS = new Set(['matches', 'find', 'findAll']);
export const PREFIX = 'k8s_';

export interface Surroundings {
  source: string;
  /** The names of our functions, by which `sets.contains(...)` is told from a method of a variable. */
  functions: ReadonlySet<string>;
  /** Is told each name that is read from `variables`. */
  onVariable: (name: string) => void;
}

export function rewrite(root: ASTNode, { source, functions, onVariable }: Surroundings): string {
  let temporaries = 0;
  const temporary = (): string => `${PREFIX}${temporaries++}`;
  const all = (nodes: ASTNode[]): string => nodes.map(print).join(', ');

  function print(node: ASTNode): string {
    switch (node.op) {
      case 'value':
        return source.slice(node.start, node.end);
      case 'id':
        return node.args;
      case '.':
      case '.?':
        if (node.args[0].op === 'id' && node.args[0].args === 'variables') onVariable(node.args[1]);
        return `(${print(node.args[0])})${node.op}${node.args[1]}`;
      case '[]':
      case '[?]':
        return `(${print(node.args[0])})${node.op.slice(0, -1)}${print(node.args[1])}]`;
      case 'list':
        return `[${all(node.args)}]`;
      case 'map':
        return `${PREFIX}map([${all(node.args.flat())}])`;
      case '?:':
        return `(${print(node.args[0])} ? ${print(node.args[1])} : ${print(node.args[2])})`;
      case '!_':
      case '-_':
        return `(${node.op[0]}${print(node.args)})`;
      case '+':
        return `${PREFIX}bounded(${print(node.args[0])} + ${print(node.args[1])})`;
      case '==':
      case '!=':
      case 'in':
        return printComparison(node.op, ...node.args);
      case 'call':
        return printCall(...node.args);
      case 'rcall':
        return printMethod(...node.args);
      default:
        return `(${print(node.args[0])} ${node.op} ${print(node.args[1])})`;
    }
  }

  /** Beside a literal the library's own is right, and its check of types finds mistakes early. */
  function printComparison(operator: string, left: ASTNode, right: ASTNode): string {
    const isPlain = left.op === 'value' || right.op === 'value';
    if (isPlain && operator !== 'in') return `(${print(left)} ${operator} ${print(right)})`;
    const call = `${PREFIX}${operator === 'in' ? 'in' : 'equal'}(${all([left, right])})`;
    return operator === '!=' ? `(!${call})` : call;
  }

  function printCall(name: string, args: ASTNode[]): string {
    const [first] = args;
    if (name === 'has' && args.length === 1 && first?.op === '.') {
      return `${PREFIX}has(${print(first.args[0])}, '${first.args[1]}')`;
    }
    if (name === 'matches' && first) return printMethod(name, first, args.slice(1));
    return counted(name, `${name}(${all(args)})`);
  }

  function printMethod(name: string, receiver: ASTNode, args: ASTNode[]): string {
    const qualified = pathOf(receiver)?.concat(name).join('_');
    if (qualified && functions.has(qualified)) return counted(qualified, `${qualified}(${all(args)})`);
    const [first] = args;
    // A pattern that is wrong is to keep the policy from loading.
    if (TAKING_PATTERNS.has(name) && first?.op === 'value' && typeof first.args === 'string') {
      patternOf(first.args);
    }
    const target = `(${print(receiver)})`;
    const printed = args.map(print);
    return (
      expand(name, target, printed) ??
      counted(name, `${target}.${REPLACED.has(name) ? PREFIX : ''}${name}(${printed.join(', ')})`)
    );
  }

  /** The macros that the library lacks. */
  function expand(name: string, target: string, args: string[]): string | undefined {
    const [variable, second, ...bodies] = args;
    const held = temporary();
    if ((name === 'optMap' || name === 'optFlatMap') && args.length === 2) {
      const value = `cel.bind(${variable}, ${held}.value(), ${second})`;
      const some = name === 'optMap' ? `optional.of(${value})` : value;
      return `cel.bind(${held}, ${target}, ${held}.hasValue() ? dyn(${some}) : dyn(optional.none()))`;
    }
    if (name === 'sortBy' && args.length === 2) {
      return `${PREFIX}sortBy(${target}.map(${variable}, [dyn(${second}), dyn(${variable})]))`;
    }
    if (name === 'existsOne' && args.length === 2) return `${target}.exists_one(${args.join(', ')})`;
    if (bodies.length === 0) return undefined;

    // With two variables: an index or key, and its value.
    const bound = bodies.map(
      (body) => `cel.bind(${variable}, ${held}[0], cel.bind(${second}, ${held}[1], ${body}))`,
    );
    const over = (macro: string, steps: string[]): string =>
      `${PREFIX}entries(${target}).${macro}(${held}, ${steps.join(', ')})`;
    if (name === 'all' || name === 'exists') return over(name, bound);
    if (name === 'existsOne' || name === 'exists_one') return over('exists_one', bound);
    if (name === 'transformList') return over('map', bound);
    if (name !== 'transformMap') return undefined;
    return `${PREFIX}map(${over('map', [...bound.slice(0, -1), `[dyn(${held}[0]), dyn(${bound.at(-1)})]`])}.flatten())`;
  }

  return print(root);
}

function counted(name: string, call: string): string {
  return COUNTED.has(name) ? `${PREFIX}counted(${call})` : call;
}

/** `a.b.c` as its three names; undefined for any other expression. */
function pathOf(node: ASTNode): string[] | undefined {
  if (node.op === 'id') return [node.args];
  if (node.op !== '.') return undefined;
  const above = pathOf(node.args[0]);
  return above && [...above, node.args[1]];
}
