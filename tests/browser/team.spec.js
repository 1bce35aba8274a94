import { link, whatIf } from './support/audit.js';
import { expect, test } from './support/fixtures.js';
import { accept, checkbox, confirm, expectMistake, field, fill, openDialog, radio, signIn, submitGrant } from './support/forms.js';
import { button, card, expectLive, fact, openCard, openQueue, region, row, rows, section, tableRow, view } from './support/queue.js';
import { enterCode, joined, openTemplate } from './support/team.js';

test('a member signs in, types the code and confirms, and a code in the address is ignored', async ({ browse, site, errors }) => {
  errors.allowFailed('/api/v1/devices/get', 400);
  await openTemplate(site);
  await site.person('dev-1', ['member']);
  const start = () => site.admin.call('devices/start', { name: '<b>laptop</b>' });
  const stateOf = async ({ device_code }) => (await site.admin.call('devices/poll', { device_code })).state;
  const login = await start();
  const page = await browse();
  await page.goto(`/device?user_code=${login.user_code}`);
  await signIn(page, 'dev-1');
  await expect(field(page, 'Code')).toHaveValue('');
  await enterCode(page, 'AAAA-AAAA');
  await expectMistake(field(page, 'Code'), /is wrong/);
  await enterCode(page, login.user_code.toLowerCase());
  await expect(fact(page, 'Calls itself')).toHaveText('<b>laptop</b>');
  await expect(radio(page, 'DEV_1_LAPTOP A new personal agent')).toBeChecked();
  expect(await stateOf(login)).toBe('pending');
  await button(page, 'Confirm this computer').click();
  await expect(page.getByRole('main')).toContainText('Confirmed.');
  expect(await stateOf(login)).toBe('confirmed');

  const second = await start();
  await page.reload();
  await enterCode(page, second.user_code);
  await expect(radio(page, 'DEV_1_LAPTOP Your personal agent')).toBeChecked();
  await button(page, 'Deny').click();
  await expect(page.getByRole('main')).toContainText('Denied.');
  expect(await stateOf(second)).toBe('denied');
});

test('a member has only their own queue, and an operator only what they are asked', async ({ browse, site, errors }) => {
  errors.allowFailed('/grants/create', 409);
  await openTemplate(site);
  const operator = await browse(await site.person('operator-1'));
  const [own, other] = [await joined(site, 'dev-1'), await joined(site, 'dev-2')];
  const page = await browse(own.member);
  await openQueue(page);
  await openQueue(operator);
  await expect(page.getByRole('navigation', { name: 'Main' }).getByRole('link')).toHaveText([/Queue/, 'Agents', 'Sessions', 'dev-1']);

  await other.agent.ask('build', { summary: 'Of a colleague' });
  const mine = await own.agent.ask('build', { summary: 'My own', session: 'chat' });
  const wire = await own.agent.ask('wire', { summary: 'For two others', session: 'chat' });
  await expect(rows(page)).toHaveText([/My own/]);
  await expect(rows(operator)).toHaveText([/For two others/]);
  await row(page, 'My own').click();
  await button(page, 'Approve').click();
  await expect.poll(() => own.agent.stateOf(mine)).toBe('authorized');

  await openCard(page, wire);
  await expect(button(page, 'Approve')).toBeDisabled();
  await row(operator, 'For two others').click();
  await expect(card(operator)).toContainText('DEV_1_LAPTOP');
  await expect(link(operator, 'DEV_1_LAPTOP')).toBeHidden();
  await expect(card(operator)).not.toContainText('My own');
  await view(operator, 'History').click();
  await expect(rows(operator)).toHaveCount(1);

  await section(page, 'Agents').click();
  await link(page, 'DEV_1_LAPTOP').click();
  await expect(tableRow(region(page, 'Grants'), 'wire')).toContainText('From laptop');
  await expect(button(tableRow(region(page, 'Grants'), 'wire'), 'Revoke')).toBeHidden();
  const dialog = await openDialog(page, 'Add grant');
  await checkbox(dialog, 'A person approves').uncheck();
  await submitGrant(dialog, { tool: 'build', risk: 'Low' });
  await expect(dialog).toContainText('Sent to an admin.');
});

test('an admin makes a template, opens it, and tries a change before it reaches its agents', async ({ page, site }) => {
  await page.goto('/agents');
  await link(page, 'Templates').click();
  await confirm(page, 'New template', 'Create', { Name: 'web' });
  const web = region(page, 'web');
  await confirm(web, 'Open for login', 'Open it');
  await expect(button(web, 'Close')).toBeVisible();
  const { agent } = await joined(site, 'dev-1');
  const request = await agent.ask('wire');
  await expect(web).toContainText('Version 2, followed by 1 agent.');

  const dialog = await openDialog(web, 'Add grant');
  await field(dialog, 'Tool').fill('wire');
  await field(dialog, 'Risk').selectOption({ label: 'Critical' });
  await button(dialog, 'Try on past requests').click();
  await expect(whatIf(dialog)).toContainText('1 with other approvers');
  await accept(dialog, 'Grant');
  await expect(tableRow(web, 'wire')).toContainText('Two people, then by hand');
  expect((await agent.call('requests/get', { id: request.id })).approvals_required).toBe(2);

  await confirm(tableRow(web, 'wire'), 'Remove');
  await expect(web).toContainText('No grants of its own.');
  expect((await agent.ask('wire')).approvals_required).toBe(1);
});

test('a template that changes while its form is open is not overwritten', async ({ page, site, errors }) => {
  errors.allowFailed('/api/v1/templates/save', 409);
  const { definition } = await openTemplate(site);
  await page.goto('/templates');
  const laptop = region(page, 'laptop');
  const dialog = await openDialog(laptop, 'Edit');
  await fill(dialog, { Description: 'Typed first' });
  await site.admin.call('templates/save', { template: { ...definition, grants: [] } });
  await expect(laptop).toContainText('Version 2');
  await button(dialog, 'Save').click();
  await expect(dialog.getByRole('alert')).toContainText('has changed');
  await accept(dialog, 'Save');
  await expect(laptop).toContainText('Typed first');
  await expect(laptop).toContainText('No grants of its own.');
  await confirm(laptop, 'Delete');
  await expect(laptop).toBeHidden();
});

test('an admin gives an agent a template, and takes it away', async ({ page, agent }) => {
  await page.goto(`/agents/${agent.id}`);
  for (const [choice, shown, state] of [['coding-agent', 'coding-agent', 'pending_approval'], ['None', 'None', 'denied']]) {
    const dialog = await openDialog(page, 'Change template');
    await radio(dialog, choice).check();
    await fill(dialog, { Reason: 'test' });
    await accept(dialog, 'Save');
    await expect(fact(page, 'Template')).toHaveText(shown);
    expect((await agent.ask('anything')).state).toBe(state);
  }
  await section(page, 'Queue').click();
  await expectLive(page);
});
