import { onTestFinished } from 'vitest';
import { refusal } from '../../src/install/refusal.ts';
import { eventually } from '../../src/testing/index.ts';
import { remove, unique } from './fleet.ts';

/** Has a member refuse some requests in one namespace until the test ends, and waits until it refuses `sample`. */
export async function denyOn(member, sample, [group, resource], validation) {
  const when = `request.namespace == '${sample.metadata.namespace}'`;
  const objects = refusal(unique('deny'), [group, [resource], ['CREATE', 'UPDATE']], validation, { when });
  for (const object of objects) await member.create(object);
  onTestFinished(() => Promise.all(objects.map((object) => remove(member, object))));
  await eventually(
    () =>
      member.create(sample, { dryRun: true }).then(
        () => '',
        ({ message }) => message,
      ),
    (message) => message.includes(validation.message),
  );
}
