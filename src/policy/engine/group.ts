import { parse, type ASTNode } from '@marcbachmann/cel-js';
import { explain } from '../cel/explain.ts';
import type { Task, Verdict } from './protocol.ts';
import { readRequest } from './review.ts';

export type Evaluate = (task: Task) => Promise<Verdict>;

/** Undefined where a member failed and that matters. Were it false, a `!` would turn a crash into an admission. */
type Truth = boolean | undefined;
type Condition = (ask: (member: string) => Promise<Truth>) => Promise<Truth>;

const MUTATED = 'mutation is not allowed inside of policy group';

/** Throws unless the expression only calls these members and joins them with boolean operators. */
export function compileGroup(expression: string, members: string[]): Condition {
  function compile(node: ASTNode): Condition {
    if (node.op === 'value' && typeof node.args === 'boolean') return async () => node.args === true;
    if (node.op === 'call' && node.args[1].length === 0 && members.includes(node.args[0])) {
      return (ask) => ask(node.args[0]);
    }
    if (node.op === '!_') {
      const operand = compile(node.args);
      return async (ask) => equal(await operand(ask), false);
    }
    if (node.op !== '&&' && node.op !== '||' && node.op !== '==' && node.op !== '!=') {
      throw new Error(`${expression.slice(node.start, node.end)} is no call of a member`);
    }
    const [left, right] = [compile(node.args[0]), compile(node.args[1])];
    if (node.op === '==' || node.op === '!=') {
      return async (ask) => equal(equal(await left(ask), await right(ask)), node.op === '==');
    }
    const deciding = node.op === '||';
    return async (ask) => {
      const first = await left(ask);
      if (first === deciding) return first;
      const second = await right(ask);
      return second === !deciding ? first : second;
    };
  }
  try {
    return compile(parse(expression).ast);
  } catch (cause) {
    throw new Error(`The expression is not valid: ${explain(cause)}`, { cause });
  }
}

/** Members run only when the expression comes to them, and once at most. */
export function groupEvaluator(condition: Condition, members: ReadonlyMap<string, Evaluate>): Evaluate {
  return async (task) => {
    const verdicts = new Map<string, Verdict>();
    async function judge(name: string): Promise<Verdict> {
      const verdict = await (members.get(name) as Evaluate)(task);
      return verdict.patch ? { ...verdict, allowed: false, message: MUTATED } : verdict;
    }
    const truth = await condition(async (name) => {
      const verdict = verdicts.get(name) ?? (await judge(name));
      verdicts.set(name, verdict);
      return verdict.failed ? undefined : verdict.allowed;
    });
    const allowed = truth === true;
    const refusals = [...verdicts].filter(([, verdict]) => !verdict.allowed);
    const warnings = [...verdicts.values()].flatMap((verdict) => verdict.warnings ?? []);
    return {
      uid: [...verdicts.values()][0]?.uid ?? readRequest(task).uid,
      allowed,
      failed: truth === undefined,
      warnings: warnings.length > 0 ? warnings : undefined,
      causes: allowed
        ? undefined
        : refusals.map(([name, { message = '' }]) => ({ field: `spec.policies.${name}`, message })),
    };
  };
}

function equal(left: Truth, right: Truth): Truth {
  return left === undefined || right === undefined ? undefined : left === right;
}
