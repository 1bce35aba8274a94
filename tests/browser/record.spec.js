// Each page tells the same story of who decided, and of how many had to.

import { events, link, openAudit, whatIf } from './support/audit.js';
import { expect, test } from './support/fixtures.js';
import { field, fill, openDialog, radio, tryCall } from './support/forms.js';
import { button, card, comment, notice, openCard, openQueue, pane, region, tableRow } from './support/queue.js';
import { FREE } from './support/site.js';

const TWO = /two people|two operators|second person|of two/i;

/** Opens the replay at a step, by default the last, and returns the state then. */
async function replayOf(page, request, step) {
  await page.goto(`/audit/requests/${request.id}`);
  const steps = page.getByRole('list', { name: 'Timeline' }).getByRole('button');
  const then = region(page, 'The state then');
  step ??= await steps.count();
  // A click does nothing until the page is hydrated.
  await expect(async () => {
    await steps.nth(step - 1).click();
    await expect(then).toContainText(`Step ${step} of`, { timeout: 1000 });
  }).toPass({ timeout: 30_000 });
  return then;
}

test('the replay marks a voided vote, and keeps those that counted when the request closed', async ({ page, site, agent }) => {
  const [leaver, stayer] = [await site.person('operator-1'), await site.person('operator-2')];
  const request = await agent.ask('dual');
  await leaver.vote(request, 'approve');
  await site.admin.call('users/disable', { user_id: leaver.id });
  for (const person of [stayer, site.admin]) await person.vote(request, 'approve');
  expect(await agent.consume(request)).toBe('granted');
  await site.admin.call('users/disable', { user_id: stayer.id });

  const then = await replayOf(page, request);
  await expect(then).toContainText(/Voided operator-1.*Approved operator-2.*Approved admin/);
  await link(page, 'Open the request').click();
  await expect(card(page)).toContainText(/Approvals: 2 of 2.*No longer counts operator-1.*Approved operator-2.*Approved admin/);
});

for (const [action, tag] of [['Decline all', 'Declined its batch'], ['Confirm batch', 'Confirmed its batch']]) {
  test(`the comment of ${action} is on the card and in the replay of each call`, async ({ page, site, agent }) => {
    await site.grant(agent, { tool: 'free', ...FREE });
    const batch = await agent.askRiskyBatch('chat', [{ call: { tool: 'free' } }, { call: { tool: 'single' } }]);
    await openCard(page, batch.requests[0]);
    await comment(page).fill('I read <b>that</b> page');
    await button(page, action).click();
    await expect(notice(page)).toContainText('the batch');
    const said = new RegExp(`${tag} admin ?“I read <b>that</b> page”`);
    for (const request of batch.requests) {
      await expect(await replayOf(page, request)).toContainText(said);
      await link(page, 'Open the request').click();
      await expect(card(page)).toContainText(said);
      await expect(card(page)).not.toContainText('Nobody voted');
    }
  });
}

const THREE = { approvers: { quorum: 3 } };
const QUORUMS = {
  'a grant of medium risk': (site, agent) => site.grant(agent, { tool: 'restart', ...THREE }),
  'a grant of high risk': (site, agent) => site.grant(agent, { tool: 'restart', risk: 'high', after_dual_control: 'agent', ...THREE }),
  'a grant of critical risk': (site, agent) => site.grant(agent, { tool: 'restart', risk: 'critical', ...THREE }),
  'a rule': async (site, agent) => {
    await site.grant(agent, { tool: 'restart' });
    await site.admin.call('rules/create', { name: 'careful', when: 'true', effect: 'require_dual_control', ...THREE });
  },
};

for (const [name, arrange] of Object.entries(QUORUMS)) {
  test(`a quorum of three from ${name} never reads as two people`, async ({ page, site, agent }) => {
    const others = [await site.person('operator-1'), await site.person('operator-2')];
    await arrange(site, agent);
    const request = await agent.ask('restart');
    const main = page.getByRole('main');
    const expectThree = async (scope, text) => {
      await expect(scope).toContainText(text);
      expect.soft(await scope.innerText()).not.toMatch(TWO);
    };

    await openCard(page, request);
    await expectThree(main, 'Approvals: 0 of 3');
    await button(page, 'Give first approval').click();
    await expectThree(notice(page), 'It needs more people.');
    await expectThree(main, 'Approvals: 1 of 3');
    for (const person of others) await person.vote(request, 'approve');
    await expect(pane(page)).toContainText(/may now run|It has all its approvals/);
    await expectThree(main, 'Approvals: 3 of 3');

    await replayOf(page, request, 1);
    await expectThree(main, /Recorded: Three people.* Replayed: Three people/);

    const batch = await agent.askRiskyBatch('chat', [{ call: { tool: 'restart' } }]);
    await openCard(page, batch.requests[0]);
    await expectThree(main, 'Then needs three people');

    await page.goto('/rules');
    await expectThree(await tryCall(page, 'restart', '{}'), /Needs (3|three) people/);
    if (name === 'a rule') await expectThree(tableRow(page, 'careful'), 'Ask three people');
  });
}

test('a rule that is tried on past requests says how many people it would ask', async ({ page, agent }) => {
  await agent.ask('single', { summary: 'Small' });
  await agent.ask('dual', { summary: 'Large' });
  await page.goto('/rules');
  const dialog = await openDialog(page, 'Add rule');
  await fill(dialog, { Name: 'careful', When: 'true' });
  await radio(dialog, 'Ask a person').check();
  await dialog.getByText('Who approves').click();
  await field(dialog, 'Approvals').fill('3');
  await button(dialog, 'Try on past requests').click();
  const shift = (summary) => whatIf(dialog).getByRole('listitem').filter({ hasText: summary });
  await expect(shift('Small')).toContainText('One person → Three people');
  await expect(shift('Large')).toContainText('Two people → Three people');
});

test.describe('with a weight of three decimals', () => {
  test.use({ settings: '[trajectory.weights]\nconfidence_drop = 0.499' });

  test('Audit and Sessions round a score the same way', async ({ page, agent }) => {
    expect((await agent.signal('chat', 'confidence_drop')).score).toBe(0.499);
    await openQueue(page, '/sessions');
    await expect(tableRow(page, 'chat')).toContainText('0.49 · Calm');
    await openAudit(page);
    await expect(events(page).first()).toContainText('the score is 0.49');
  });
});
