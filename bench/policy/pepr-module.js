// The benchmark's rule as a Pepr module. Its arguments are the folder in which Pepr is installed, and a port.
import { createRequire } from 'node:module';
import { join } from 'node:path';

const [folder, port] = process.argv.slice(2);
const { a, Capability, PeprModule } = createRequire(join(folder, 'package.json'))('pepr');

const capability = new Capability({ name: 'bench', description: 'No privileged containers' });
capability
  .When(a.Pod)
  .IsCreated()
  .Validate((pod) =>
    pod.Raw.spec.containers.some(({ securityContext }) => securityContext?.privileged)
      ? pod.Deny('privileged')
      : pod.Approve(),
  );

const pepr = { uuid: 'bench', onError: 'reject', alwaysIgnore: { namespaces: [] } };
new PeprModule({ description: 'bench', pepr }, [capability], { deferStart: true }).start({
  port: Number(port),
  host: '127.0.0.1',
});
