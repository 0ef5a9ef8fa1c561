// npm run bench -- NAME [flags]
const BENCHMARKS = { dispatch: './dispatch.js' };

const [name = '', ...args] = process.argv.slice(2);
if (Object.hasOwn(BENCHMARKS, name)) {
  const { default: benchmark } = await import(BENCHMARKS[name]);
  await benchmark(args);
} else {
  console.error(`Usage: npm run bench -- ${Object.keys(BENCHMARKS).join('|')} [flags]`);
  process.exitCode = 1;
}
