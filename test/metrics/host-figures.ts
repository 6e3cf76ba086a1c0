export const MIB = 2 ** 20;

export const hostFigures = (at: number) => ({
  ...{ at, everyMs: 25_000, uptimeSeconds: 3600 },
  ...{ memoryTotal: 8192 * MIB, memoryAvailable: 6144 * MIB, memoryFree: 5120 * MIB },
  ...{ diskSize: 1000 * MIB, diskUsed: 200 * MIB, diskAvailable: 600 * MIB, inodesPercent: 3.3 },
});
