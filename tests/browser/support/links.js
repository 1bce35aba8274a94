// Links whose query is easily changed on the way through a sign-in.

import { expect } from '@playwright/test';
import { events } from './audit.js';
import { field } from './forms.js';

const SEARCHES = ['refund order', 'R&D', 'a+b', 'order #7', '100%', '%41 %26 é', 'a=b?c/d'];

/** Calls `signInAt` with each link, as a stranger, and expects to arrive at what the link names. */
export async function expectLinksKept(page, agent, signInAt) {
  for (const search of SEARCHES) await agent.ask('single', { summary: `About ${search}.` });
  const queries = SEARCHES.map((search) => [search, encodeURIComponent(search)]);
  for (const [search, written] of [...queries, ['refund order', 'refund+order']]) {
    await page.goto('about:blank');
    await page.context().clearCookies();
    await signInAt(`/audit?search=${written}&kind=request.created`);
    await page.waitForURL((url) => !/^\/(login|auth)/.test(url.pathname));
    const { pathname, searchParams, hash } = new URL(page.url());
    expect([pathname, Object.fromEntries(searchParams), hash]).toEqual(['/audit', { search, kind: 'request.created' }, '']);
    await expect(field(page, 'Search')).toHaveValue(search);
    await expect(events(page)).toContainText([`About ${search}.`]);
  }
}
