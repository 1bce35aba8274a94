// The pages beside the queue are in a second WebAssembly module.

import { expect, test } from './support/fixtures.js';

const MODULE = '**/split_pages.wasm';

test('the queue starts without the other pages, and one that cannot load says so', async ({ server, site, browser }) => {
  // Not the usual page, since a download that fails is an error in the browser's console.
  const context = await browser.newContext({ baseURL: server.origin });
  await context.addCookies([site.admin.cookie]);
  await context.route(MODULE, (route) => route.abort());
  const page = await context.newPage();
  await page.goto('/');
  await expect(page.getByRole('button', { name: 'Sign out' })).toBeEnabled();

  await page.getByRole('link', { name: 'Rules', exact: true }).click();
  await expect(page.getByRole('alert')).toContainText('could not be loaded');
  await expect(page).toHaveURL(/\/rules$/);
  await expect(page.getByRole('button', { name: 'Sign out' })).toBeDisabled();

  await context.unroute(MODULE);
  await page.reload();
  await expect(page.getByRole('button', { name: 'Sign out' })).toBeEnabled();
  await context.close();
});
