// Words on an open page, which must go when their cause has.

import { events, openAudit } from './support/audit.js';
import { expect, test } from './support/fixtures.js';
import { accept, checkbox, confirm, expectMistake, field, fill, openDialog, shownOnce, submitRule, tryCall } from './support/forms.js';
import { button, card, expectLive, linkStatus, openCard, pane, region, tableRow } from './support/queue.js';

test('every page says when the server is gone, and its errors go when it is back', async ({ page, server, agent, errors }) => {
  errors.allowFailed('/api/', 'net::ERR_');
  const request = await agent.ask('single', { session: 'chat' });
  await openCard(page, request);
  const tabs = [page];
  for (const path of ['/overview', `/sessions/${request.session_id}`, '/rules']) {
    tabs.push(await page.context().newPage());
    await tabs.at(-1).goto(path);
  }
  const rules = tabs.at(-1);
  const dialog = await openDialog(rules, 'Add rule');

  await server.kill();
  for (const tab of tabs) await expect(linkStatus(tab, 'Reconnecting…')).toHaveCount(1);
  await button(page, 'Approve').click();
  await submitRule(dialog, { name: 'careful', when: 'true', effect: 'Deny' });
  const alerts = [pane(page), dialog].map((scope) => scope.getByRole('alert'));
  for (const alert of alerts) await expect(alert).toContainText('could not be reached');

  await server.start();
  for (const tab of tabs) await expect(linkStatus(tab, 'Reconnecting…')).toHaveCount(0);
  for (const alert of alerts) await expect(alert).toBeHidden();
  await accept(dialog, 'Save');
  await expect(tableRow(rules, 'careful')).toBeVisible();
});

test('a secret leaves the page when it ends, and what has ended looks it', async ({ page, site, agent }) => {
  const copy = (what) => button(page, `Copy the ${what}`);

  await test.step('a token', async () => {
    await page.goto('/account');
    for (const Name of ['first', 'second']) await confirm(page, 'Create token', 'Create', { Name });
    const dialog = await openDialog(tableRow(page, /^first/), 'Revoke');
    await expect(dialog).toHaveAccessibleName('Revoke the token “first”?');
    await accept(dialog, 'Revoke');
    await expect(tableRow(page, /^first/)).toContainText('Revoked');
    await expect(copy('token')).toBeVisible();
    await confirm(tableRow(page, /^second/), 'Revoke');
    await expect(copy('token')).toBeHidden();
  });

  await test.step('a key and a credential', async () => {
    const person = await site.person('operator-1');
    await site.admin.call('keys/create', { agent_id: agent.id, name: 'tied', on_behalf_of: 'operator-1' });
    await page.goto(`/agents/${agent.id}`);
    await confirm(page, 'Issue credential', 'Issue');
    await expect(copy('credential')).toBeVisible();
    await confirm(page, 'Revoke all');
    await expect(copy('credential')).toBeHidden();
    await confirm(page, 'Create key', 'Create');
    await expect(copy('key')).toBeVisible();
    await confirm(tableRow(region(page, 'Keys'), /^default/), 'Revoke');
    await expect(copy('key')).toBeHidden();

    await site.admin.call('keys/create', { agent_id: agent.id, name: 'brief', expires_at: new Date(Date.now() + 4000) });
    await site.admin.call('users/disable', { user_id: person.id });
    await expect(tableRow(page, /^tied/)).toContainText('Its person is disabled');
    await site.admin.call('users/enable', { user_id: person.id });
    await expect(tableRow(page, /^tied/)).not.toContainText('disabled');
    await expect(tableRow(page, /^brief/).getByRole('cell').last()).toHaveText('Expired');
  });

  await test.step('an invitation', async () => {
    await page.goto('/people');
    await confirm(page, 'Invite', 'Create link', { Username: 'operator-2' });
    const invited = tableRow(page, 'operator-2');
    await expect(invited).toContainText('Invited');
    await confirm(invited, 'Disable');
    await expect(invited).toContainText('Invitation ended');
    await expect(copy('link')).toBeHidden();
    await expect(button(invited, 'Enable'), 'the focus stays in its place').toBeFocused();
    await confirm(invited, 'Enable');
    await confirm(invited, 'One-time link', 'Create link');
    expect(await shownOnce(page, 'link')).toContain('/join?token=');
    await expect(invited).toContainText('Invited');
  });
});

test('erased text leaves every open page', async ({ page, site, agent }) => {
  const leak = 'pasted-by-mistake';
  const ask = () => agent.ask('single', { summary: leak, session: leak, call: { arguments: { note: leak } } });
  const requests = [await ask(), await ask(), await ask()];
  for (const request of requests) await site.admin.vote(request, 'approve');
  const [{ id, session_id }] = requests;
  await openAudit(page);
  await checkbox(page, 'Live tail').uncheck();
  await expect(events(page).first()).toContainText(leak);
  const later = await agent.ask('single');
  const tabs = [page];
  for (const path of [`/requests/${later.id}?view=history`, `/sessions/${session_id}`, '/sessions', `/agents/${agent.id}`, `/audit/requests/${id}`]) {
    tabs.push(await page.context().newPage());
    await tabs.at(-1).goto(path);
    await expect(tabs.at(-1).getByRole('main')).toContainText(leak);
  }
  await expect(card(tabs[1])).toContainText(leak);
  await expectLive(tabs[2]);

  for (const { id } of requests) await site.admin.call('requests/erase', { id, reason: 'test' });
  for (const tab of tabs) {
    await expect.soft(tab.getByRole('main'), tab.url()).not.toContainText(leak);
    await expect.soft(tab, tab.url()).not.toHaveTitle(new RegExp(leak));
  }
});

test('pickers take in new people, groups and agents, and keep what was chosen', async ({ page, site, agent }) => {
  const options = (scope, name) => scope.getByRole('combobox', { name, exact: true }).getByRole('option');
  await openAudit(page);
  await field(page, 'Person').selectOption('admin');
  await site.person('operator-1');
  await site.draft('A_BOT');
  await expect(options(page, 'Person')).toContainText(['operator-1']);
  await expect(options(page, 'Agent')).toContainText(['A_BOT']);
  await expect(field(page, 'Person')).toHaveValue('admin');

  await page.goto('/rules');
  await field(region(page, 'Try a call'), 'Agent').selectOption('SHOP_BOT');
  const rule = await openDialog(page, 'Add rule');
  await field(rule, 'Agent').selectOption('SHOP_BOT');
  await rule.getByText('Who approves').click();
  await site.draft('B_BOT');
  await site.group('sre');
  await expect(options(rule, 'Agent')).toContainText(['B_BOT']);
  await expect(options(rule, 'Group')).toContainText(['sre']);
  for (const scope of [rule, region(page, 'Try a call')]) await expect(field(scope, 'Agent')).toHaveValue(agent.id);

  await page.goto('/people');
  const members = await openDialog(tableRow(region(page, 'Groups'), 'sre'), 'Change members');
  await checkbox(members, 'operator-1').check();
  await site.person('auditor-1', ['auditor']);
  await checkbox(members, 'auditor-1').check();
  await accept(members, 'Save');
  await expect(tableRow(region(page, 'Groups'), 'sre')).toContainText(/auditor-1.*operator-1/);

  await page.goto(`/agents/${agent.id}`);
  const key = await openDialog(page, 'Create key');
  await fill(key, { Name: 'typed first' });
  await site.person('operator-2');
  await field(key, 'Tied to').selectOption('operator-2');
  await accept(key, 'Create');
  await expect(tableRow(page, 'typed first')).toContainText('Tied to operator-2');
});

test('a draft rule is tried on a typed call, and a verdict follows the rules', async ({ page, site, agent, errors }) => {
  errors.allowFailed('/policy/try', 400);
  await page.goto('/rules');
  const decision = await tryCall(page, 'single', '{"cents": 5000}');
  await expect(decision).toContainText('Needs one person');

  const dialog = await openDialog(page, 'Add rule');
  await fill(dialog, { Name: 'large', When: 'args.cents >> 1000' });
  await dialog.getByRole('radio', { name: /^Deny/ }).check();
  await dialog.getByText('Try it on a call').click();
  const trial = dialog.getByRole('group', { name: 'Try it on a call' });
  for (const [values, scope, name, mistake] of [
    [{ Tool: '' }, trial, 'Tool', /^This must/],
    [{ Tool: 'single', 'Arguments, as JSON': '{"cents": ' }, trial, 'Arguments, as JSON', /not valid JSON/],
    [{ 'Arguments, as JSON': '{"cents": 5000}' }, dialog, 'When', /line 1, column/],
  ]) {
    await fill(trial, values);
    await button(trial, 'Try this call').click();
    await expectMistake(field(scope, name), mistake);
  }
  for (const [When, verdict] of [['args.cents > 9000', 'Needs one person'], ['args.cents > 1000', 'Rule “large” denies this call']]) {
    await fill(dialog, { When });
    await expect(trial).not.toContainText('Needs one person');
    await field(trial, 'Tool').press('Enter');
    await expect(trial).toContainText(verdict);
  }
  expect((await site.admin.call('rules/list')).items).toEqual([]);
  expect((await agent.ask('single', { call: { arguments: { cents: 5000 } } })).state).toBe('pending_approval');

  await accept(dialog, 'Save');
  await expect(decision).toContainText('Denied: a rule');
  const [{ id }] = (await site.admin.call('rules/list')).items;
  await site.admin.call('rules/revoke', { rule_id: id });
  await expect(decision).toContainText('Needs one person');
  await fill(region(page, 'Try a call'), { Tool: 'dual' });
  await expect(decision).not.toContainText('Needs one person');
});
