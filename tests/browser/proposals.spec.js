// Changes that wait for another admin, and accounts that wait to be confirmed.

import { events, link, openAudit } from './support/audit.js';
import { expect, test } from './support/fixtures.js';
import { accept, checkbox, confirm, field, fill, openDialog, shownOnce, submitPerson } from './support/forms.js';
import { button, card, fact, list, notice, openQueue, region, section, tableRow } from './support/queue.js';

const APPLY = 'Apply this change';
const ALONE = 'is the only admin, and can change all policy alone';
const MUST_CONFIRM = 'another admin must confirm the account';

const pending = (page) => page.getByRole('list', { name: 'Proposals' }).getByRole('link');
const pane = (page) => region(page, 'Proposal');
const openProposal = (page, proposal) => openQueue(page, `/proposals/${proposal.id}`);
const secondAdmin = (site) => site.person('admin-2', ['admin']);
const stateOf = async (site, { id }) => (await site.admin.call('proposals/get', { id, what_if: false })).state;

test('an admin who is no operator finds a proposal in the queue, reads it and applies it', async ({ browse, site, agent }) => {
  const past = await agent.ask('dual', { summary: 'Pay invoice 7' });
  await site.admin.vote(past, 'deny');
  const page = await browse(await secondAdmin(site));
  const trials = [];
  page.on('request', (request) => request.url().endsWith('/proposals/get') && request.postDataJSON().what_if && trials.push(request));
  await openQueue(page);
  await expect(list(page)).toContainText('Nothing is waiting.');

  const proposal = await site.proposeFreeing(agent);
  await expect(pending(page)).toHaveText([/dual.*Proposed by admin.*Needs you/]);
  await expect(section(page, 'Queue')).toHaveText('Queue 1');
  await expect(list(page)).toContainText('No request is waiting.');

  await pending(page).click();
  await expect(card(page).getByRole('heading', { level: 2 })).toHaveText('admin proposes a change to policy');
  await expect(section(page, 'Queue')).toHaveAttribute('aria-current', 'page');
  await expect(region(page, 'What it changes')).toContainText(proposal.changes[0].what);
  await expect(region(page, 'Why it needs another admin')).toContainText(proposal.reasons[0]);
  await expect(region(page, 'What it would have changed for past requests')).toContainText(/1 fewer prompt.*Pay invoice 7/);
  await expect(fact(card(page), 'Expires in')).toHaveText(/^[67] d/);
  await expect(card(page)).not.toContainText('"requires_approval"');
  await page.getByText('The exact input').click();
  await expect(card(page)).toContainText('"requires_approval": false');
  await pending(page).press('Enter');
  await expect(card(page)).toBeFocused();

  expect((await agent.ask('dual')).state).toBe('pending_approval');
  await confirm(pane(page), APPLY, 'Apply', { Comment: 'Agreed' });
  await expect(notice(page)).toHaveText('Applied the change.');
  await expect(pane(page)).toContainText(/Agreed.*Approved by admin-2, and applied\./s);
  await expect(pending(page)).toHaveCount(0);
  await expect(button(page, APPLY)).toHaveCount(0);
  expect((await agent.ask('dual')).state).toBe('authorized');
  expect(trials).toHaveLength(1);
});

test('a form says calmly that its change was sent on, and the proposer can only withdraw it', async ({ page, site, errors }) => {
  errors.allowFailed('/prohibitions/revoke', 409);
  await site.admin.call('prohibitions/create', { tool: 'wipe_*' });
  await secondAdmin(site);
  await page.goto('/rules');
  const lift = async () => {
    const dialog = await openDialog(page, 'Lift');
    await button(dialog, 'Lift').click();
    await expect(dialog).toContainText('Sent to another admin.');
    await expect(dialog.getByRole('alert')).toHaveCount(0);
    await expect(button(dialog, 'Lift')).toBeHidden();
    return dialog;
  };

  await accept(await lift(), 'Done');
  await expect(region(page, 'Prohibited tools')).toContainText('wipe_*');
  await link(await lift(), 'See the proposal').click();
  await expect(pending(page)).toHaveText([/wipe_\*.*Needs another admin/]);
  await expect(section(page, 'Queue')).toHaveText('Queue');
  const { id } = (await site.admin.call('proposals/list')).items[0];
  await expect(pane(page)).toContainText((await site.admin.call('proposals/get', { id })).cannot_approve);
  for (const label of [APPLY, 'Deny']) await expect(button(page, label)).toHaveCount(0);

  await confirm(pane(page), 'Withdraw');
  await expect(pane(page)).toContainText('Withdrawn by admin. Nothing was changed.');
});

test('an edit of an agent is proposed, and not announced as saved', async ({ page, site, errors }) => {
  errors.allowFailed('/agents/revise', 409);
  const agent = await site.agent();
  await secondAdmin(site);
  await page.goto(`/agents/${agent.id}`);
  const dialog = await openDialog(page, 'Edit');
  await fill(dialog, { Domains: 'shop, billing', Reason: 'More work' });
  await button(dialog, 'Save').click();
  await expect(dialog).toContainText('must name its domain');
  await button(dialog, 'Save').click();
  await expect(dialog).toContainText('Sent to another admin.');
  await expect(notice(page)).not.toContainText('Saved');
  expect((await site.admin.call('agents/get', { agent_id: agent.id })).domains).toEqual(['shop']);
});

test('a denial reaches an open card, the Rules page and the log', async ({ page, browse, site, agent }) => {
  const other = await browse(await secondAdmin(site));
  const proposal = await site.proposeFreeing(agent);
  for (const each of [page, other]) await openProposal(each, proposal);
  await confirm(pane(other), 'Deny', 'Deny', { Comment: 'Too <b>wide</b>' });
  await expect(pane(page)).toContainText(/Too <b>wide<\/b>.*Denied by admin-2/);
  await expect(button(page, 'Withdraw')).toHaveCount(0);

  await section(page, 'Rules').click();
  await tableRow(region(page, 'Proposals'), 'Denied').getByRole('link').click();
  await expect(page).toHaveURL(`/proposals/${proposal.id}`);
  await openAudit(page, '?kind=proposal');
  await expect(events(page).getByRole('link')).toHaveCount(2);
  for (const each of await events(page).getByRole('link').all()) {
    await expect(each).toHaveAttribute('href', `/proposals/${proposal.id}`);
  }
});

test('a proposal whose agent has changed meanwhile is not applied', async ({ browse, site, agent, errors }) => {
  errors.allowFailed('/proposals/vote', 409);
  const page = await browse(await secondAdmin(site));
  const proposal = await site.proposeFreeing(agent);
  await openProposal(page, proposal);
  await expect(card(page)).toContainText('No difference');
  const dialog = await openDialog(page, APPLY);
  const { version } = await site.admin.call('agents/get', { agent_id: agent.id });
  await site.admin.call('agents/transition', { agent_id: agent.id, expected_version: version, action: 'suspend', reason: 'test' });
  await button(dialog, 'Apply').click();
  await expect(pane(page)).toContainText('Not applied, since what it would change has changed.');
  expect(await stateOf(site, proposal)).toBe('outdated');
});

test('an operator reads a proposal and cannot act on it, and a wrong address says so', async ({ browse, site, agent }) => {
  const page = await browse(await site.person('operator-1'));
  await secondAdmin(site);
  await openProposal(page, await site.proposeFreeing(agent));
  await expect(card(page)).toContainText('admin proposes');
  await expect(pane(page).getByRole('button')).toHaveCount(0);
  await expect(list(page)).toContainText('No request needs you.');
  await page.goto('/proposals/none');
  await expect(page.getByRole('alert')).toContainText('proposal');
});

test('the only admin is said to be trusted, until there is a second', async ({ page, browse, site }) => {
  const rules = await browse(site.admin);
  await rules.goto('/rules');
  await page.goto('/people');
  for (const each of [page, rules]) await expect(each.getByRole('main')).toContainText(`admin ${ALONE}`);
  const dialog = await openDialog(page, 'Add person');
  await expect(dialog).not.toContainText(MUST_CONFIRM);
  await submitPerson(dialog, { username: 'admin-2', roles: ['Admin'] });
  for (const each of [page, rules]) await expect(each.getByRole('main')).not.toContainText(ALONE);
  await expect(tableRow(page, 'admin-2')).not.toContainText('Unconfirmed');
});

test('an account that one admin made is confirmed by another', async ({ page, browse, site }) => {
  const other = await browse(await secondAdmin(site));
  const theirs = await browse(await site.person('operator-1'));
  await site.admin.call('users/invite', { username: 'operator-2', roles: ['operator'] });
  for (const each of [page, other]) await each.goto('/people');
  await theirs.goto('/account');
  await expect(theirs.getByRole('main')).toContainText('Your account is unconfirmed.');
  const person = tableRow(page, 'operator-1');
  await expect(person).toContainText('Unconfirmed');
  await expect(person).toContainText('Could be in the hands of admin');
  await expect(page.getByRole('main')).toContainText('An unconfirmed account was made');
  await expect(button(page, 'Confirm')).toHaveCount(0);

  await test.step('the dialogs say so beforehand', async () => {
    const openers = [[page, 'Invite'], [page, 'Add person'], [person, 'Change roles'], [person, 'One-time link'], [person, 'Reset password']];
    for (const [scope, label] of openers) {
      const dialog = await openDialog(scope, label);
      await expect(dialog).toContainText(MUST_CONFIRM);
      await accept(dialog, 'Back');
    }
  });

  await expect(button(tableRow(other, 'operator-2'), 'Confirm')).toHaveCount(0);
  const sent = other.waitForRequest('**/users/confirm');
  await confirm(tableRow(other, 'operator-1'), 'Confirm', 'Confirm the account');
  expect((await sent).postDataJSON().event).toEqual(expect.any(Number));
  await expect(person).not.toContainText('Unconfirmed');
  await expect(theirs.getByRole('main')).not.toContainText('unconfirmed');
});

test('a token manages accounts only if that is asked for', async ({ page, site }) => {
  await page.goto('/account');
  const invitation = { username: 'operator-1', roles: ['operator'] };
  await confirm(page, 'Create token', 'Create', { Name: 'usual' });
  await expect(tableRow(page, 'usual').locator('[data-label="Scopes"]')).toHaveText(/^Read\s*Policy$/);
  await expect(site.bearer(await shownOnce(page, 'token')).call('users/invite', invitation)).rejects.toThrow(': 403');

  const dialog = await openDialog(page, 'Create token');
  await field(dialog, 'Name').fill('onboarding');
  await checkbox(dialog, 'Policy').uncheck();
  await checkbox(dialog, 'Accounts').check();
  await accept(dialog, 'Create');
  await expect(tableRow(page, 'onboarding').locator('[data-label="Scopes"]')).toHaveText(/^Read\s*Accounts$/);
  await site.bearer(await shownOnce(page, 'token')).call('users/invite', invitation);
});

test('an owner who is no admin can tie a key only to themselves', async ({ browse, site, agent }) => {
  const page = await browse(await site.person('owner-1', ['auditor']));
  const { version } = await site.admin.call('agents/get', { agent_id: agent.id });
  await site.admin.call('agents/transfer', { agent_id: agent.id, expected_version: version, owner: 'owner-1', reason: 'test' });
  await page.goto(`/agents/${agent.id}`);
  const dialog = await openDialog(page, 'Create key');
  await expect(field(dialog, 'Tied to').getByRole('option')).toHaveText(['Nobody', 'owner-1']);
});

test('a new channel tells of proposals, and of access changes only if asked', async ({ page }) => {
  await page.goto('/settings');
  const dialog = await openDialog(page, 'Add channel');
  await expect(checkbox(dialog, 'Proposal')).toBeChecked();
  await expect(checkbox(dialog, 'Access change')).not.toBeChecked();
});
