import { expect, test } from './support/fixtures.js';
import { openDialog } from './support/forms.js';
import { button, comment, expectReady, list, openCard, openQueue, pane, row } from './support/queue.js';

test('a queue can be triaged by keyboard alone', async ({ page, agent }) => {
  const [first, second, third] = await agent.askEach('First', 'Second', 'Third');
  await openQueue(page);
  const { keyboard } = page;
  for (const [key, request] of [['j', first], ['j', second], ['k', first]]) {
    await keyboard.press(key);
    await expectReady(page, request);
    await expect(page).toHaveURL(new RegExp(`/requests/${request.id}`));
  }

  await test.step('nothing is preselected, and Esc backs out', async () => {
    await keyboard.press('Control+Enter');
    await keyboard.press('d');
    await expect(pane(page)).toContainText('Enter to deny');
    await keyboard.press('Escape');
    await expect(pane(page)).not.toContainText('Enter to deny');
    await keyboard.press('Control+Enter');
  });

  await keyboard.press('a');
  await expect(pane(page)).toContainText('Enter to approve');
  expect(await agent.stateOf(first)).toBe('pending_approval');
  await keyboard.press('Control+Enter');
  await expectReady(page, second);
  expect(await agent.stateOf(first)).toBe('authorized');

  await test.step('letters are only letters while typing', async () => {
    await keyboard.press('d');
    await keyboard.type('a jinxed task?');
    await expect(comment(page)).toHaveValue('a jinxed task?');
    await keyboard.press('Control+Enter');
    await expectReady(page, third);
    expect(await agent.reread(second)).toMatchObject({ state: 'denied', reason: expect.stringContaining('jinxed') });
  });

  await keyboard.press('x');
  await expect(page.getByRole('checkbox', { name: 'Select: Third' })).toBeChecked();
  await keyboard.press('Escape');
  await expect(list(page).getByRole('checkbox')).toHaveCount(0);
});

test('single-key shortcuts can be switched off, and stay off', async ({ page, agent }) => {
  const [first] = await agent.askEach('First', 'Second');
  await openCard(page, first);
  await page.keyboard.press('?');
  const help = page.getByRole('dialog', { name: 'Keyboard shortcuts' });
  const switched = help.getByLabel('Use single-key shortcuts');
  await switched.uncheck();
  await page.keyboard.press('Escape');
  await expect(help).toBeHidden();

  await openCard(page, first);
  for (const key of ['j', 'x', 'a', '?']) await page.keyboard.press(key);
  await openDialog(page, 'Shortcuts');
  await expect(switched).not.toBeChecked();
  await switched.check();
  await page.keyboard.press('Escape');
  await expectReady(page, first);
  await expect(list(page).getByRole('checkbox')).toHaveCount(0);
  await expect(pane(page)).not.toContainText('Enter to approve');

  await page.keyboard.press('j');
  await expect(row(page, 'Second').getByRole('link')).toBeFocused();
});

test('a long list draws the rows in sight, and keys find those that are not', async ({ page, agent }) => {
  await agent.askEach(...Array.from({ length: 320 }, (_, number) => `Errand ${number}.`));
  await openQueue(page);
  const errand = (number) => page.locator('.row', { hasText: `Errand ${number}.` });
  await errand(0).click();
  await page.getByRole('button', { name: 'Show more' }).click();
  await expect(page.locator('.row')).toHaveCount(200);
  await page.getByRole('button', { name: 'Show more' }).click();
  await expect(page.getByRole('button', { name: 'Show more' })).toBeHidden();
  await expect(page.locator('.rows ul')).toHaveJSProperty('offsetHeight', 320 * (await errand(200).boundingBox()).height);

  await page.locator('.rows').evaluate((list) => list.scrollTo(0, list.scrollHeight));
  await expect(errand(319)).toBeInViewport();
  await expect(errand(1)).toHaveCount(0);

  await page.keyboard.press('j');
  await expect(errand(1)).toBeInViewport();
  await expect(errand(1)).toHaveClass(/selected/);
});

test('J goes on past the hundredth row, and to a request that arrives above the last', async ({ page, agent }) => {
  const requests = await agent.askEach(...Array.from({ length: 101 }, (_, number) => `Errand ${number}.`));
  await openCard(page, requests[99]);
  await expect(button(page, 'Show more')).toBeVisible();
  await page.keyboard.press('j');
  await expectReady(page, requests[100]);

  const { height } = await row(page, 'Errand 100.').boundingBox();
  const urgent = await agent.ask('single', { summary: 'Urgent', ttl_seconds: 500 });
  await expect(page.locator('.rows ul')).toHaveJSProperty('offsetHeight', 102 * height);
  await page.keyboard.press('j');
  await expectReady(page, urgent);
  await expect(row(page, 'Urgent')).toBeInViewport();
});
