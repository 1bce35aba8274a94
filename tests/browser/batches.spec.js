import { expect, test } from './support/fixtures.js';
import { confirm } from './support/forms.js';
import { button, card, comment, exactCall, expectReady, fact, notice, openCard, openQueue, pane, region, row, rows, scrollOn } from './support/queue.js';
import { FREE } from './support/site.js';

const asking = (tool, args = {}) => ({ summary: `Call ${tool}`, call: { tool, arguments: args } });
const statesOf = (agent, batch) => Promise.all(batch.requests.map((request) => agent.stateOf(request)));
/** The line with a call's number, its tool and what confirming would do to it. */
const headOf = (page, name) => card(page).getByRole('heading', { name }).locator('..');

test.beforeEach(({ site, agent }) => site.grant(agent, { tool: 'free', ...FREE }));

test("one card shows every call, and confirming lifts only the session's hold", async ({ page, agent }) => {
  const tools = ['free', 'single', 'dual', 'ungranted'];
  const batch = await agent.askRiskyBatch('chat', tools.map((tool) => asking(tool, { note: `for ${tool}` })));
  // Too short for the three calls that wait, whatever the font.
  await page.setViewportSize({ width: 1440, height: 600 });
  await openQueue(page);
  await expect(rows(page)).toHaveText([/^Batch of 4 calls.*dual, free, single, ungranted.*Session risk 0\.50/]);
  await expect(page).toHaveTitle(/^\(1\)/);

  await rows(page).click();
  await expect(fact(exactCall(page), 'note')).toHaveText(tools.map((tool) => `"for ${tool}"`));
  await expect(headOf(page, '1. free')).toContainText('Runs if you confirm');
  await expect(headOf(page, '2. single')).toContainText('Then needs its own approval');
  await expect(headOf(page, '3. dual')).toContainText('Then needs two people');
  await expect(headOf(page, '4. ungranted')).toContainText('Denied by policy');
  await expect(region(page, 'Why it is waiting')).toContainText('Prompt injection');
  await expect(card(page).getByTitle(batch.batch_hash)).toBeVisible();

  await scrollOn(page);
  await button(page, 'Confirm batch').click();
  await expect(notice(page)).toHaveText('Confirmed the batch: 1 may run, 2 to approve, 1 denied.');
  expect(await statesOf(agent, batch)).toEqual(['authorized', 'pending_approval', 'pending_approval', 'denied']);

  await test.step('each call then has a row and a card of its own', async () => {
    await expect(row(page, 'Call dual')).toContainText('0 of 2');
    await expect(row(page, 'Batch of')).toHaveCount(0);
    await row(page, 'Call single').click();
    await expectReady(page, batch.requests[1]);
    await expect(fact(exactCall(page), 'note')).toHaveText(['"for single"']);
    await expect(card(page)).toContainText('Confirmed its batch admin');
    await button(page, 'Approve').click();
    await expect(pane(page)).toContainText('The agent may now run this call');
  });
});

test('a batch cannot be confirmed until all its arguments are shown', async ({ page, agent }) => {
  const script = `${'echo\n'.repeat(200)}MARKER`;
  const batch = await agent.askRiskyBatch('chat', [asking('free'), asking('free', { script })]);
  await openCard(page, batch.requests[0]);
  await expect(button(page, 'Decline all')).toBeEnabled();
  await expect(button(page, 'Confirm batch')).toBeDisabled();
  await expect(card(page)).not.toContainText('MARKER');
  for (const key of ['a', 'Control+Enter']) await page.keyboard.press(key);

  await button(card(page), 'Show more').click();
  await expect(card(page)).toContainText('MARKER');
  await scrollOn(page);
  await expect(button(page, 'Confirm batch')).toBeEnabled();
  expect(await statesOf(agent, batch)).toEqual(['pending_approval', 'pending_approval']);

  await page.keyboard.press('a');
  await expect(pane(page)).toContainText('Enter to confirm');
  await page.keyboard.press('Control+Enter');
  await expect(notice(page)).toContainText('2 may run');
  await expect(pane(page)).toContainText('The agent may now run this call');
});

test('declining cancels every call, by keyboard or in bulk', async ({ page, agent }) => {
  const batch = await agent.askRiskyBatch('chat', [asking('free'), asking('dual')]);
  const other = await agent.askRiskyBatch('other', [asking('free'), asking('single')]);
  const lone = await agent.ask('single');
  // The address of any of its calls shows the batch.
  await openCard(page, batch.requests[1]);
  await expect(button(page, 'Decline all')).toBeEnabled();
  await page.keyboard.press('d');
  await expect(pane(page)).toContainText('Enter to decline');
  await comment(page).fill('That page is lying');
  await page.keyboard.press('Control+Enter');
  await expect(notice(page)).toHaveText('Declined the batch.');
  for (const request of batch.requests) {
    expect(await agent.reread(request)).toMatchObject({ reason_code: 'batch_declined', reason: expect.stringContaining('lying') });
  }
  expect(await statesOf(agent, other)).toEqual(['pending_approval', 'pending_approval']);

  await button(page, 'Select').click();
  await button(page, 'Select all').click();
  await confirm(page, 'Deny selected', 'Deny');
  expect(await statesOf(agent, other)).toEqual(['cancelled', 'cancelled']);
  expect(await agent.stateOf(lone)).toBe('denied');
});
