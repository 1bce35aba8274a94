import { expect, test } from './support/fixtures.js';
import { accept, checkbox, confirm, expectMistake, field, fill, openDialog, submitGrant, submitRule } from './support/forms.js';
import { button, card, openCard, openQueue, pane, region, row, rows, tableRow, view } from './support/queue.js';

async function expectNoSay(page, why) {
  await expect(pane(page)).toContainText(why);
  for (const name of ['Approve', 'Deny']) await expect(button(page, name)).toBeDisabled();
}

test('an admin makes, changes and deletes a group, which others only see', async ({ page, browse, site, agent, errors }) => {
  for (const path of ['/groups/create', '/groups/delete']) errors.allowFailed(path, 409);
  const theirs = await browse(await site.person('operator-1'));
  await site.person('auditor-1', ['auditor']);
  for (const each of [page, theirs]) await each.goto('/people');
  const group = tableRow(region(page, 'Groups'), 'sre');

  const adding = await openDialog(page, 'Add group');
  await expect(checkbox(adding, 'auditor-1')).toHaveAccessibleName(/Cannot vote/);
  await field(adding, 'Name').fill('SRE');
  await checkbox(adding, 'operator-1').check();
  await accept(adding, 'Add');
  await expect(tableRow(region(theirs, 'Groups'), 'sre')).toContainText('operator-1');
  await expect(region(theirs, 'Groups').getByRole('button')).toHaveCount(0);

  await openDialog(page, 'Add group');
  await field(adding, 'Name').fill('sre');
  await button(adding, 'Add').click();
  await expectMistake(field(adding, 'Name'), /exists/);
  await accept(adding, 'Back');

  const members = await openDialog(group, 'Change members');
  await checkbox(members, 'operator-1').uncheck();
  await checkbox(members, 'admin').check();
  await accept(members, 'Save');
  await expect(group.getByRole('cell').first()).toHaveText('admin');

  const grant = await site.grant(agent, { tool: 'restart', approvers: { group: 'sre' } });
  const deleting = await openDialog(group, 'Delete');
  await button(deleting, 'Delete').click();
  await expect(deleting.getByRole('alert')).toContainText('The grant of SHOP_BOT for restart names the group sre');
  await accept(deleting, 'Back');
  await site.admin.call('grants/revoke', { grant_id: grant.id });
  await confirm(group, 'Delete');
  await expect(region(theirs, 'Groups')).toContainText('No groups.');
});

test("a retired agent's grant does not keep its group", async ({ page, site, agent }) => {
  await site.group('sre');
  await site.grant(agent, { tool: 'restart', approvers: { group: 'sre' } });
  const { version } = await site.admin.call('agents/get', { agent_id: agent.id });
  await site.admin.call('agents/transition', { agent_id: agent.id, expected_version: version, action: 'retire', reason: 'test' });
  await page.goto('/people');
  await confirm(tableRow(region(page, 'Groups'), 'sre'), 'Delete');
  await expect(region(page, 'Groups')).toContainText('No groups.');
  await expect(button(page, 'Add group'), 'the focus stays in the section').toBeFocused();
});

test("a grant's and a rule's forms say who approves", async ({ page, site, agent, errors }) => {
  errors.allowFailed('/grants/create', 400);
  for (const name of ['sre', 'leads']) await site.group(name);
  await page.goto(`/agents/${agent.id}`);
  const grant = await openDialog(page, 'Add grant');
  await grant.getByText('Who approves').click();
  await grant.getByRole('combobox', { name: 'Group' }).selectOption('sre');
  await grant.getByRole('combobox', { name: 'Escalate to' }).selectOption('leads');
  await checkbox(grant, "The agent's owner may not vote").check();
  await field(grant, 'Approvals').fill('6');
  await submitGrant(grant, { tool: 'restart' });
  await expectMistake(field(grant, 'Approvals'), /5/);
  await field(grant, 'Approvals').fill('3');
  await button(grant, 'Grant').click();
  await expectMistake(field(grant, 'After seconds'), /required with a second group/);
  await field(grant, 'After seconds').fill('120');
  await accept(grant, 'Grant');
  await expect(tableRow(page, 'restart')).toContainText("3 of sre, not the agent's owner, also leads after 120 s");

  await page.goto('/rules');
  const rule = await openDialog(page, 'Add rule');
  await rule.getByText('Who approves').click();
  await rule.getByRole('combobox', { name: 'Group' }).selectOption('leads');
  await submitRule(rule, { name: 'large', when: 'args.cents > 50', effect: 'Ask a person' });
  await expect(tableRow(page, 'large')).toContainText('1 of leads');
  const editing = await openDialog(tableRow(page, 'large'), 'Edit');
  await expect(editing.getByRole('combobox', { name: 'Group' })).toHaveValue('leads');
  await fill(editing, { Approvals: '2' });
  await accept(editing, 'Save');

  expect((await agent.ask('restart')).groups).toMatchObject([
    { group: 'leads', approvals_required: 2 },
    { group: 'sre', approvals_required: 3, escalate_to: 'leads' },
  ]);
});

test('only members are asked, and the card tells others why not', async ({ page, browse, site, agent }) => {
  const member = await browse(await site.person('operator-1'));
  await site.group('sre', 'operator-1');
  await site.grant(agent, { tool: 'restart', approvers: { group: 'sre' } });
  await site.grant(agent, { tool: 'deploy', approvers: { exclude_owner: true } });
  const restart = await agent.ask('restart', { summary: 'Restart the shop' });
  const deploy = await agent.ask('deploy', { summary: 'Deploy the shop' });
  await agent.ask('single', { summary: 'Refund order 7' });

  await openQueue(page);
  await expect(rows(page)).toHaveText([/Refund order 7/]);
  await expect(view(page, 'Needs me')).toHaveText('Needs me 1');
  await openCard(page, restart);
  await expectNoSay(page, 'Only members of sre decide this request, and you are not one.');
  await expect(site.admin.vote(restart, 'deny')).rejects.toThrow(': 403');
  await openCard(page, deploy);
  await expectNoSay(page, 'You own this agent, and its owner may not vote on this call.');

  await openQueue(member);
  await expect(view(member, 'Needs me')).toHaveText('Needs me 3');
  await row(member, 'Restart the shop').click();
  await expect(card(member)).toContainText('sre: 0 of 1.');
  await button(member, 'Approve').click();
  await expect(card(member)).toContainText('sre: 1 of 1.');
  expect(await agent.consume(restart)).toBe('granted');
});

test('three of a group approve, and leaving it voids a vote', async ({ page, site, agent }) => {
  const [first, second, spare] = [await site.person('operator-1'), await site.person('operator-2'), await site.person('operator-3')];
  const { id } = await site.group('sre', 'admin', 'operator-1', 'operator-2', 'operator-3');
  await site.grant(agent, { tool: 'restart', approvers: { group: 'sre', quorum: 3 } });
  const request = await agent.ask('restart');
  for (const person of [first, second]) await person.vote(request, 'approve');
  await openCard(page, request);
  await expect(card(page)).toContainText('After the last approval, the agent runs the call.');
  await button(page, 'Give another approval').click();
  await expect(pane(page)).toContainText('The agent may now run this call, once.');

  await site.admin.call('groups/change_members', { group_id: id, remove: ['operator-1'] });
  await expect(card(page)).toContainText('No longer counts operator-1');
  await expect(card(page)).toContainText('sre: 2 of 3.');
  expect(await agent.consume(request)).not.toBe('granted');
  await spare.vote(request, 'approve');
  expect(await agent.consume(request)).toBe('granted');
});

test('an unanswered request escalates to a second group, on an open page', async ({ page, site, agent }) => {
  await site.person('operator-1');
  await site.group('sre', 'operator-1');
  await site.group('leads', 'admin');
  const approvers = { group: 'sre', escalate_to: 'leads' };
  await site.grant(agent, { tool: 'later', ttl_seconds: 7200, approvers: { ...approvers, escalate_after_seconds: 3600 } });
  await site.grant(agent, { tool: 'soon', approvers: { ...approvers, escalate_after_seconds: 2 } });
  await openCard(page, await agent.ask('later'));
  await expect(card(page)).toContainText('Escalates to leads in');
  await expectNoSay(page, 'Only members of sre decide');

  await view(page, 'Needs me').click();
  const request = await agent.ask('soon', { summary: 'Restart the shop' });
  await expect(rows(page)).toHaveText([/Restart the shop/]);
  await row(page, 'Restart the shop').click();
  await expect(card(page)).toContainText('Escalated: leads may vote too.');
  await button(page, 'Approve').click();
  await expect.poll(() => agent.consume(request)).toBe('granted');
});
