import { existsSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { defineConfig } from '@playwright/test';

function systemChromium() {
  const folders = (process.env.PATH ?? '').split(delimiter);
  const found = ['chromium', 'chromium-browser']
    .flatMap((name) => folders.map((folder) => join(folder, name)))
    .find((path) => existsSync(path));
  if (!found) throw new Error('Install Chromium, or name it in TWOKEY_TEST_CHROMIUM.');
  return found;
}

export default defineConfig({
  testMatch: '*.spec.js',
  outputDir: 'test-results',
  reporter: 'list',
  forbidOnly: true,
  // A test that passes only at the second try has found a race.
  retries: 0,
  fullyParallel: true,
  workers: 2,
  // Generous, since the machine may be busy. No test measures speed.
  timeout: 180_000,
  expect: { timeout: 20_000 },
  use: {
    viewport: { width: 1440, height: 900 },
    actionTimeout: 30_000,
    screenshot: 'only-on-failure',
    launchOptions: { executablePath: process.env.TWOKEY_TEST_CHROMIUM || systemChromium() },
  },
});
