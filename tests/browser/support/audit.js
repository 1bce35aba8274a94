// The parts of the Audit page, and the files that it hands out.

import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { expect } from '@playwright/test';
import { button, region } from './queue.js';

/** An agent's text that would be a formula in a spreadsheet, and markup in a page. */
export const AWKWARD = '=1+1 <img src=x alt=planted> <b>bold</b>';

export const link = (scope, name) => scope.getByRole('link', { name, exact: true });
export const events = (page) => region(page, 'Events').getByRole('rowheader');
export const whatIf = (dialog) => dialog.getByRole('group', { name: 'What if' });

export async function openAudit(page, query = '') {
  await page.goto(`/audit${query}`);
  await expect(button(page, 'Filter')).toBeEnabled();
}

export async function download(scope, name) {
  const started = (scope.page?.() ?? scope).waitForEvent('download');
  await link(scope, name).click();
  const path = await (await started).path();
  return { path, text: readFileSync(path, 'utf8') };
}

/** What `twokey audit verify` prints. It throws if the file does not verify. */
export const verify = (file, key, ...flags) =>
  execFileSync(process.env.TWOKEY_TEST_BINARY, ['audit', 'verify', file.path, '--key', key, ...flags], { encoding: 'utf8' });
