// The parts of the queue, as a person would name them.

import { expect } from '@playwright/test';

export const button = (scope, name) => scope.getByRole('button', { name, exact: true });
export const region = (page, name) => page.getByRole('region', { name, exact: true });
export const tableRow = (scope, name) => scope.getByRole('row', { name });
export const notice = (page) => page.getByRole('status');
export const list = (page) => page.getByRole('region', { name: 'Queue', exact: true });
export const rows = (page) => list(page).getByRole('listitem');
export const row = (page, text) => rows(page).filter({ hasText: text });
/** What the agent says of each row. */
export const claims = (page) => rows(page).locator('q');
export const pane = (page) => page.getByRole('region', { name: 'Request', exact: true });
export const card = (page) => page.getByRole('article');
export const exactCall = (page) => page.getByRole('group', { name: 'Exactly what will run' });
export const comment = (page) => page.getByLabel('Comment, sent to the agent', { exact: true });
export const view = (page, name) => page.getByRole('navigation', { name: 'Views' }).getByRole('link', { name });
export const section = (page, name) => page.getByRole('navigation', { name: 'Main' }).getByRole('link', { name });
export const linkStatus = (page, text) => page.getByText(text, { exact: true }).filter({ visible: true });

/** The value that a definition list gives for `term`. */
export const fact = (scope, term) =>
  scope.getByRole('term').filter({ hasText: term }).locator('xpath=following-sibling::dd[1]');

/** Only a hydrated page with a working stream says "Live". */
export const expectLive = (page) => expect(linkStatus(page, 'Live')).toBeVisible();

export async function openQueue(page, path = '/') {
  await page.goto(path);
  await expectLive(page);
}

export const openCard = (page, request) => openQueue(page, `/requests/${request.id}`);

/** Waits until the card of `request` is on screen and takes input. */
export async function expectReady(page, request) {
  await expect(page).toHaveURL(new RegExp(request.id));
  await expect(card(page)).toContainText(request.summary);
  await expect(button(pane(page), 'Deny')).toBeEnabled();
}

/** Presses "Scroll on" until all that will run has been on screen. `atEachStop` runs before each press. */
export async function scrollOn(page, atEachStop = () => {}) {
  const scroll = button(pane(page), 'Scroll on');
  await expect(scroll).toBeVisible();
  for (let presses = 0; await scroll.isVisible(); presses++) {
    expect(presses, 'presses of Scroll on').toBeLessThan(60);
    await atEachStop();
    await scroll.click();
    await painted(page);
  }
}

/** Waits until the page has drawn its last change, and has been told what came into view. */
export async function painted(page) {
  for (let frame = 0; frame < 3; frame++) await page.evaluate(() => new Promise(requestAnimationFrame));
}
