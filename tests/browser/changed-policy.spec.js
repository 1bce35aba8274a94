// An open card follows the policy of today.

import { expect, test } from './support/fixtures.js';
import { button, card, comment, expectReady, notice, openCard, pane, region } from './support/queue.js';
import { FREE, SOURCED } from './support/site.js';

const NOW_DENIED = 'Policy has changed, and now denies this call.';
const CHANGES = {
  'a revoked grant': { change: (admin, grant) => admin.call('grants/revoke', { grant_id: grant.id }), says: /No grant/i },
  'a new rule': { change: (admin) => admin.call('rules/create', { name: 'stop', when: 'true', effect: 'deny' }), says: /Rule “stop” denies/ },
};

for (const [name, { change, says }] of Object.entries(CHANGES)) {
  test(`after ${name}, a card bars Approve, and Deny records its vote and comment`, async ({ page, site, agent }) => {
    const grant = await site.grant(agent, { tool: 'refund' });
    const request = await agent.ask('refund', { ...SOURCED, summary: 'Refund order 7', accepts_edits: true });
    await openCard(page, request);
    await expectReady(page, request);
    await expect(region(page, 'Why it is waiting')).toContainText('A grant lets it');
    await comment(page).fill('Ask the customer first');

    await change(site.admin, grant);
    for (const look of ['live', 'reloaded']) {
      await expect(card(page), look).toContainText(NOW_DENIED);
      await expect(region(page, 'What policy says now')).toContainText(says);
      await expectReady(page, request);
      await expect(button(page, 'Approve')).toBeDisabled();
      await expect(page.getByRole('button', { name: /^(Edit and approve|Allow for this session)/ })).toHaveCount(0);
      if (look === 'live') await expect(comment(page)).toHaveValue('Ask the customer first');
      if (look === 'live') await openCard(page, request);
    }
    if (name === 'a revoked grant') await expect(card(page)).not.toContainText('A grant lets it');

    await comment(page).fill('Ask the customer first');
    await button(page, 'Deny').click();
    await expect(notice(page)).toHaveText('Denied refund for SHOP_BOT.');
    await expect(card(page)).toContainText(/Denied admin.*Ask the customer first/);
    expect(await agent.reread(request)).toMatchObject({
      state: 'denied',
      reason: expect.stringContaining('Ask the customer first'),
      votes: [{ username: 'admin', decision: 'deny', comment: 'Ask the customer first' }],
    });
  });
}

test('looking at a card that policy denies ends nothing, so a grant given again lets it be approved', async ({ page, site, agent }) => {
  const grant = await site.grant(agent, { tool: 'refund' });
  const request = await agent.ask('refund');
  await openCard(page, request);
  await site.admin.call('grants/revoke', { grant_id: grant.id });
  await expect(card(page)).toContainText(NOW_DENIED);
  await site.grant(agent, { tool: 'refund' });
  await expect(card(page)).not.toContainText(NOW_DENIED);
  await button(page, 'Approve').click();
  await expect(pane(page)).toContainText('The agent may now run this call');

  await site.admin.call('rules/create', { name: 'stop', when: 'true', effect: 'deny' });
  await expect(pane(page)).toContainText('Approved, but as things stand the agent will be refused.');
  expect(await agent.consume(request)).not.toBe('granted');
});

test('a card asks for as many people as a new rule does', async ({ page, site, agent }) => {
  await site.person('operator-2');
  const request = await agent.ask('single');
  await openCard(page, request);
  await site.admin.call('rules/create', { name: 'careful', when: 'true', effect: 'require_dual_control' });
  await expect(card(page)).toContainText('Approvals: 0 of 2');
  await expect(region(page, 'Why it is waiting')).toContainText('Rule “careful” asks for two people');
  await button(page, 'Give first approval').click();
  await expect(card(page)).toContainText('Approvals: 1 of 2');
});

test("a batch's card does not say that a call will run whose grant is revoked", async ({ page, site, agent }) => {
  const grant = await site.grant(agent, { tool: 'free', ...FREE });
  const batch = await agent.askRiskyBatch('chat', [{ call: { tool: 'single' } }, { call: { tool: 'free' } }]);
  await openCard(page, batch.requests[0]);
  const head = card(page).getByRole('heading', { name: '2. free' }).locator('..');
  await expect(head).toContainText('Runs if you confirm');
  await site.admin.call('grants/revoke', { grant_id: grant.id });
  await expect(head).toContainText(/Denied/);
});
