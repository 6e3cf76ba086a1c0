import { defineConfig } from 'vitest/config';
import { ROOT } from '../../scripts/bundles.ts';
import { settings } from '../../vitest.config.ts';

export default defineConfig({
  test: { ...settings, testTimeout: 180_000, root: ROOT, include: ['test/prometheus/*.test.ts'] },
});
