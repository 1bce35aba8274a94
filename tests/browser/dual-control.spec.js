import { expect, test } from './support/fixtures.js';
import { field, openDialog } from './support/forms.js';
import { button, card, openCard, openQueue, pane, row, view } from './support/queue.js';

test('two people approve, and the agent then runs the call', async ({ page, browse, site, agent }) => {
  const second = await browse(await site.person('operator-2'));
  const request = await agent.ask('dual', { summary: 'Migrate the orders table' });
  await Promise.all([openCard(page, request), openQueue(second, '/?view=second_approval')]);
  await expect(row(page, 'Migrate')).toContainText('High · 0 of 2');
  await expect(card(page)).toContainText('After the second approval, the agent runs the call.');

  await button(page, 'Give first approval').click();
  await expect(card(page)).toContainText('Approvals: 1 of 2');
  await expect(pane(page)).toContainText('You have approved this request. It needs a second person.');
  await expect(button(page, 'Approve')).toBeDisabled();
  expect(await agent.consume(request)).not.toBe('granted');

  await expect(row(second, 'Migrate')).toContainText('1 of 2');
  await row(second, 'Migrate').click();
  await expect(second.getByRole('region', { name: 'Approvals' })).toContainText('Approved admin');
  await button(second, 'Give second approval').click();
  await expect(pane(page)).toContainText('The agent may now run this call, once.');
  expect(await agent.consume(request)).toBe('granted');

  await view(page, 'History').click();
  await expect(row(page, 'Migrate')).toContainText('Consumed · outcome unknown');
  await agent.call('requests/complete', { id: request.id, status: 'executed' });
  await expect(row(page, 'Migrate')).toContainText('Executed');
});

test('two people approve, and one carries it out by hand', async ({ page, browse, site, agent }) => {
  const second = await browse(await site.person('operator-2'));
  const request = await agent.ask('manual', { summary: 'Drop the old cluster' });
  await Promise.all([openCard(page, request), openCard(second, request)]);
  await expect(card(page)).toContainText('a person carries it out by hand. The agent cannot run it.');
  await button(page, 'Give first approval').click();
  await button(second, 'Give second approval').click();

  await expect(view(page, 'By hand')).toHaveText('By hand 1');
  expect(await agent.consume(request)).not.toBe('granted');
  await view(page, 'By hand').click();
  await row(page, 'To carry out by hand').click();
  await button(page, 'Claim to carry out').click();
  await expect(pane(second)).toContainText('Outcome unknown: admin has claimed this call');
  await expect(second.getByRole('button', { name: /Claim|Record/ })).toHaveCount(0);

  const dialog = await openDialog(page, 'Record outcome');
  await dialog.getByRole('radio', { name: 'It was carried out' }).check();
  await field(dialog, 'Reference').fill('CHANGE-42');
  await button(dialog, 'Record').click();
  await expect(card(second)).toContainText('Executed by admin');
  await expect(card(second)).toContainText('CHANGE-42');
  expect(await agent.stateOf(request)).toBe('executed');
});

test('one person in two browsers at once is still 1 of 2', async ({ page, browse, site, agent, errors }) => {
  errors.allowFailed('/requests/vote', 409);
  await site.person('operator-2');
  const request = await agent.ask('dual');
  const pages = [page, await browse(site.admin)];

  // Neither vote leaves its browser until both have been clicked.
  const held = [];
  for (const each of pages) {
    await each.route('**/requests/vote', (route) => held.push(route));
    await openCard(each, request);
    await button(each, 'Give first approval').click();
  }
  await expect.poll(() => held.length).toBe(2);
  await Promise.all([
    ...pages.map((each) => each.waitForResponse('**/requests/vote')),
    ...held.map((route) => route.continue()),
  ]);

  for (const each of pages) {
    await expect(card(each)).toContainText('Approvals: 1 of 2');
    await expect(button(each, 'Approve')).toBeDisabled();
  }
  expect(await agent.reread(request)).toMatchObject({ state: 'pending_approval', approvals: 1 });
});

test('the card says when too few people are eligible, and why one is not', async ({ page, site, agent }) => {
  const lonely = await agent.ask('dual');
  expect(lonely.reason).toContain('Too few people are eligible');
  await openCard(page, lonely);
  await expect(card(page)).toContainText('Too few people are eligible');

  await site.person('operator-2');
  await site.person('operator-3');
  await agent.ask('dual', { summary: 'For the admin', on_behalf_of: 'admin' });
  await view(page, 'All').click();
  await row(page, 'For the admin').click();
  await expect(pane(page)).toContainText('made on your behalf');
  await expect(card(page)).not.toContainText('Too few people');
  await expect(button(page, 'Deny')).toBeEnabled();
  await expect(button(page, 'Approve')).toBeDisabled();
});
