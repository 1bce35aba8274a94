// What helps to judge a call, and to be asked less.

import { link, whatIf } from './support/audit.js';
import { expect, test } from './support/fixtures.js';
import { accept, field, openDialog } from './support/forms.js';
import { button, card, openCard, region, row, tableRow } from './support/queue.js';
import { FREE } from './support/site.js';

test('a card shows how calls like it were decided, who is new, and a calm session in one line', async ({ page, site, agent }) => {
  const earlier = region(page, 'Earlier calls');
  const pay = (summary, to, egress_target) => agent.ask('single', { summary, session: 'chat', call: { arguments: { to }, egress_target } });
  const first = await pay('First', 'acct-1', 'pay.example.com');
  await openCard(page, first);
  await expect(earlier).toContainText(/New recipient acct-1.*New host pay\.example\.com.*No earlier call like single has been decided/);

  await site.admin.vote(first, 'approve');
  await agent.consume(first);
  const denied = await pay('Denied', 'acct-2', 'pay.example.org');
  await site.admin.vote(denied, 'deny');
  const again = await pay('Again', 'acct-1', 'pay.example.com');
  await pay('Once more', 'acct-2', 'pay.example.com');
  // Once the pointer is on the list, new rows are held back.
  await expect(row(page, 'Once more')).toBeVisible();

  await test.step('only a call that ran makes a recipient known', async () => {
    await row(page, 'Again').click();
    await expect(earlier).toContainText(/Known recipient acct-1.*Known host pay\.example\.com.*1 approved, 1 denied/);
    await expect(earlier.getByRole('listitem')).toHaveText([/^to=acct-2.*Denied by admin$/, /^The very same call.*Approved by admin$/]);
    await row(page, 'Once more').click();
    await expect(earlier).toContainText(/New recipient acct-2.*Known host/);
    await site.admin.vote(again, 'deny');
    await expect(earlier, 'a decision while the card is open').toContainText('1 approved, 2 denied');
  });

  await test.step('the session unfolds, and gets its chart with a signal', async () => {
    const panel = region(page, 'Session risk');
    await expect(panel).toContainText('Calm session');
    expect((await panel.boundingBox()).height).toBeLessThan(60);
    await panel.getByText('Calm session').click();
    await expect(link(panel, 'Open the session')).toBeVisible();
    await agent.signal('chat');
    await expect(panel.getByRole('img', { name: 'The score over time' })).toBeVisible();
    await expect(panel).not.toContainText('Calm session');
  });

  await test.step('an earlier call opens, and leaves once it is erased', async () => {
    await site.admin.call('requests/erase', { id: first.id, reason: 'test' });
    await expect(earlier.getByRole('listitem')).toHaveText([/Denied/, /Denied/]);
    await earlier.getByRole('link', { name: 'to=acct-2' }).click();
    await expect(page).toHaveURL(new RegExp(denied.id));
    await expect(earlier).toBeHidden();
  });

  await test.step('a call that a rule sends to two people is not called low risk', async () => {
    await site.grant(agent, { tool: 'shell', ...FREE });
    await site.admin.call('rules/create', { name: 'pushes', when: 'args.command.contains("push")', tools: ['shell'], effect: 'require_dual_control' });
    const run = (command) => agent.ask('shell', { call: { arguments: { command } } });
    await run('git status');
    await site.admin.vote(await run('git push --force'), 'deny');
    await openCard(page, await run('git push origin main'));
    await expect(earlier).toContainText('Of its calls like git push: 1 denied.');
    await expect(card(page)).toContainText('Dual control');
    await expect(card(page)).not.toContainText('Low risk');
    await expect(row(page, 'origin main')).toContainText('2 people · 0 of 2');
  });
});

test("an agent's page offers the narrowest grant for what is always approved", async ({ page, browse, site, agent }) => {
  const less = region(page, 'Less to approve');
  const refund = (amount, to = 'acct-1') => agent.ask('refund.card', { call: { arguments: { amount, to, order_id: `A-${amount}` } } });
  await site.grant(agent, { tool: 'refund.*' });
  for (const amount of [10, 20, 30, 40]) await site.admin.vote(await refund(amount), 'approve');
  for (let count = 0; count < 3; count++) await site.admin.vote(await agent.ask('single'), 'approve');
  const waiting = await agent.ask('single');
  await site.admin.vote(await refund(25), 'approve');
  const operator = await browse(await site.person('operator-1'));
  for (const each of [page, operator]) await each.goto(`/agents/${agent.id}`);
  await expect(less.getByRole('row').filter({ hasText: 'times' })).toHaveText([/^refund\.card.*5 times/, /^single.*3 times/]);
  await expect(tableRow(region(operator, 'Less to approve'), 'refund.card')).toBeVisible();
  await expect(button(operator, 'Allow these')).toHaveCount(0);

  const dialog = await openDialog(tableRow(less, 'refund.card'), 'Allow these');
  await expect(whatIf(dialog)).toContainText('5 fewer prompts');
  await expect(field(dialog, 'Only when')).toHaveValue(/args\.amount >= 10 && args\.amount <= 40/);
  await site.admin.vote(await refund(15), 'approve');
  await expect(region(page, 'Grants')).toContainText('6 requests');
  await accept(dialog, 'Grant');
  await expect(less.getByRole('rowheader')).toHaveText([/^single/]);
  const states = [await refund(35), await refund(41), await refund(35, 'acct-2')].map(({ state }) => state);
  expect(states).toEqual(['authorized', 'pending_approval', 'pending_approval']);

  await test.step('one denial takes a kind off the list, also that of an older request', async () => {
    await site.admin.vote(waiting, 'deny');
    await expect(less).toBeHidden();
  });
});
