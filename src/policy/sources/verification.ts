import { z } from 'zod';
import { parseAs } from '../schema.ts';
import { hasSigned, parsePublicKey, type Signature, type Signer } from './signatures.ts';

const KEYLESS = ['genericIssuer', 'githubAction'];
const INVALID = 'The verification config is not valid';

const signer = z
  .looseObject({ kind: z.string() })
  .superRefine(({ kind }, context) => {
    if (!KEYLESS.includes(kind)) return;
    context.addIssue(`the keyless kind ${kind} is not supported by Fleetkeel yet; use pubKey`);
  })
  .pipe(
    z.strictObject({
      kind: z.literal('pubKey'),
      key: z.string(),
      owner: z.string().nullish(),
      annotations: z.record(z.string(), z.string()).nullish(),
    }),
  );

const schema = z.strictObject({
  apiVersion: z.literal('v1').optional(),
  allOf: z.array(signer).nullish(),
  anyOf: z.strictObject({ minimumMatches: z.int().min(1).default(1), signatures: z.array(signer) }).nullish(),
});

/** Throws unless these signatures satisfy it. */
export type Verification = (signatures: Signature[]) => void;

/** From the content of verification.yml. */
export function parseVerification(content: unknown): Verification {
  const { allOf, anyOf } = parseAs(schema, content, INVALID);
  if (!allOf?.length && !anyOf) throw new Error(`${INVALID}: it has neither allOf nor anyOf`);
  const signersIn = (field: string, list: z.output<typeof signer>[]): (Signer & { name: string })[] =>
    list.map(({ key, owner, annotations }, index) => {
      const name = `${field}[${index}]`;
      try {
        return { key: parsePublicKey(key), annotations, name: owner || name };
      } catch (cause) {
        throw new Error(`${INVALID}: ${name}.key is not a public key in PEM`, { cause });
      }
    });
  const [all, any] = [
    signersIn('allOf', allOf ?? []),
    signersIn('anyOf.signatures', anyOf?.signatures ?? []),
  ];

  return (signatures) => {
    const missing = all.filter((one) => !hasSigned(one, signatures));
    if (missing.length > 0) {
      throw new Error(`it lacks the signature of ${missing.map(({ name }) => name).join(' and ')}`);
    }
    const matches = any.filter((one) => hasSigned(one, signatures)).length;
    if (anyOf && matches < anyOf.minimumMatches) {
      throw new Error(`it has ${matches} of the signatures in anyOf, and needs ${anyOf.minimumMatches}`);
    }
  };
}
