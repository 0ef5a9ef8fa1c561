import { expect, it } from 'vitest';
import { imageOf } from './image.ts';

it.each([
  [undefined, 'the-hubs'],
  ['', 'the-hubs'],
  ['example.com/open-cluster-management/cluster-proxy:v0.9.0', 'the-hubs'],
  ['example.com/team/fleetkeel:2', 'example.com/team/fleetkeel:2'],
])('the image %j stands for %s', (image, expected) => {
  const metadata = { annotations: { 'fleetkeel.io/image': 'the-hubs' } };
  expect(imageOf({ metadata, spec: { proxyAgent: { image } } }, 'proxyAgent')).toBe(expected);
});
