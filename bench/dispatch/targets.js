export const MOST_WRITES_PER_COPY = 3;

/** What Fleetkeel must reach with 1,000 templates. Times are multiples of the direct writes of the same run. */
export const TARGETS = [
  {
    name: 'all copies exist',
    of: (hub, direct) => hub.deliveredSeconds / direct.deliveredSeconds,
    most: 6.5,
    unit: 'times',
  },
  {
    name: 'status has settled',
    of: (hub, direct) => hub.settledSeconds / direct.deliveredSeconds,
    most: 11,
    unit: 'times',
  },
  { name: 'hub writes per copy', of: (hub) => hub.writesPerCopy, most: MOST_WRITES_PER_COPY, unit: '' },
  {
    name: 'one update when idle, p50',
    of: (hub, direct) => hub.updates.p50 / direct.updates.p50,
    most: 5,
    unit: 'times',
  },
  { name: 'peak memory of its own processes', of: (hub) => hub.peakMiB, most: 200, unit: 'MiB' },
];
