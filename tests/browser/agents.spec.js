import { expect, test } from './support/fixtures.js';
import { accept, checkbox, confirm, expectMistake, field, fill, openDialog, radio, shownOnce } from './support/forms.js';
import { submitAgent, submitGrant } from './support/forms.js';
import { button, fact, notice, region, section, tableRow } from './support/queue.js';

const heading = (page) => page.getByRole('heading', { level: 1 });

test('each template makes an agent that can ask, and an empty one is led there', async ({ page, site }) => {
  await site.person('operator-2');
  await page.goto('/agents');
  for (const [code, template, approval, answer] of [
    ['TWO_BOT', 'ask-two', 'Two people, then the agent', { state: 'pending_approval', approvals_required: 2 }],
    ['READ_BOT', 'read-freely', 'None', { state: 'authorized', approvals_required: 0 }],
  ]) {
    await page.getByRole('link', { name: 'Add agent' }).click();
    await submitAgent(page, { code, template, tools: 'files.*, mail.list' });
    await expect(page.getByRole('main')).toContainText('active, with 2 grants and a key');
    const key = await shownOnce(page, 'key');
    expect(await site.bearer(key).ask('files.read')).toMatchObject(answer);
    await page.getByRole('link', { name: 'See its page' }).click();
    await expect(tableRow(page, 'mail.list')).toContainText(approval);
    expect(await shownOnce(page, 'key')).toBe(key);
    await section(page, 'Agents').click();
    await page.getByRole('link', { name: code }).click();
    await expect(tableRow(page, 'mail.list')).toBeVisible();
    await expect(page.getByRole('main')).not.toContainText(key);
    await section(page, 'Agents').click();
  }

  await page.getByRole('link', { name: 'Add agent' }).click();
  await submitAgent(page, { code: 'EMPTY_BOT' });
  await expect(heading(page)).toHaveText('EMPTY_BOT Draft');
  const steps = page.getByRole('list', { name: 'Before it can ask' });
  await submitGrant(await openDialog(page, 'Add grant'), { tool: 'payments.refund' });
  await expect(steps).toContainText('Add a grant (done)');
  await confirm(page, 'Activate');
  await expect(heading(page)).toHaveText('EMPTY_BOT Active');
  await confirm(page, 'Create key', 'Create');
  await expect(button(page, 'Copy the commands')).toBeVisible();
  await expect(steps).toBeHidden();
});

test('the coding template shows what it sets, and takes it back', async ({ page }) => {
  await page.goto('/agents/new');
  await expect(button(page, 'Create agent')).toBeEnabled();
  await page.getByText('Autonomy, prompt policy and more').click();
  for (const [template, autonomy, injections] of [
    ['coding-agent', 'Automatic at low risk', 'record'],
    ['ask-one', 'Executes with approval', 'escalate'],
    ['coding-agent', 'Automatic at low risk', 'record'],
  ]) {
    await radio(page, template).check();
    await expect(radio(page, autonomy)).toBeChecked();
    await expect(field(page, 'Injection patterns in outputs')).toHaveValue(injections);
  }
  await fill(page, { Code: 'CODE_BOT', Name: 'Coder', Purpose: 'Writes code' });
  await button(page, 'Create agent').click();
  await page.getByRole('link', { name: 'See its page' }).click();
  await expect(fact(page, 'Autonomy')).toHaveText('Automatic at low risk');
  await expect(fact(page, 'Injections in outputs')).toHaveText('Are only recorded');
});

test('an autonomy that the person chose stands, before or after the coding template', async ({ page, site }) => {
  for (const [code, choices, autonomy, edit] of [
    ['BEFORE_BOT', ['Read only', 'coding-agent'], 'Read only', 'denied'],
    ['AFTER_BOT', ['coding-agent', 'Read only'], 'Read only', 'denied'],
    // This one is chosen already, so a click on it changes nothing but who chose it.
    ['USUAL_BOT', ['Executes with approval', 'coding-agent'], 'Executes with approval', 'pending_approval'],
  ]) {
    await page.goto('/agents/new');
    await expect(button(page, 'Create agent')).toBeEnabled();
    await fill(page, { Code: code, Name: 'Coder', Purpose: 'Writes code' });
    await page.getByText('Autonomy, prompt policy and more').click();
    for (const choice of choices) await radio(page, choice).click();
    await expect(radio(page, autonomy)).toBeChecked();
    await button(page, 'Create agent').click();

    const coder = site.bearer(await shownOnce(page, 'key'));
    const doing = (effect) => ({ sources: [{ id: 'twokey-hook/codex', generation: 1 }], call: { arguments: { twokey: { parts: [{ text: 'src/main.rs', effects: [{ effect }] }] } } } });
    expect((await coder.ask('Read', doing('read'))).state).toBe('authorized');
    expect((await coder.ask('Edit', doing('edit'))).state).toBe(edit);
    await page.getByRole('link', { name: 'See its page' }).click();
    await expect(fact(page, 'Autonomy')).toHaveText(autonomy);
  }
});

test('an edit keeps the agent active, warns of what it ends, and leaves a diff', async ({ page, site, agent, errors }) => {
  errors.allowFailed('revis', 409);
  const open = await agent.ask('single');
  const latest = region(page, 'Versions').getByRole('listitem').first();
  await page.goto(`/agents/${agent.id}`);

  await test.step('a typo causes no outage', async () => {
    const dialog = await openDialog(page, 'Edit');
    await expect(checkbox(dialog, 'Activate it again')).toBeChecked();
    await field(dialog, 'Name').fill('Shop helper');
    await button(dialog, 'Save').click();
    await expectMistake(field(dialog, 'Reason'), /This/);
    await field(dialog, 'Reason').fill('A better name');
    await accept(dialog, 'Save');
    const version = region(page, 'Versions').getByRole('listitem').filter({ hasText: 'Shop helper' });
    await expect(version).toContainText('A better name');
    await expect(version.getByRole('deletion').filter({ hasText: 'Shop assistant' })).toBeVisible();
    await expect(version.getByRole('insertion').filter({ hasText: 'Shop helper' })).toBeVisible();
    await expect(heading(page)).toHaveText('SHOP_BOT Active');
    expect(await agent.stateOf(open)).toBe('pending_approval');
  });

  await test.step('a change made meanwhile is not overwritten', async () => {
    const dialog = await openDialog(page, 'Edit');
    await fill(dialog, { Name: 'Typed first', Reason: 'Stale' });
    const { version } = await site.admin.call('agents/get', { agent_id: agent.id });
    const change = { purpose: 'Changed elsewhere', domains: ['shop', 'mail'], change_reason: 'Mail too', activate: true };
    await site.admin.call('agents/revise', { agent_id: agent.id, expected_version: version, ...change });
    await expect(page.getByText('Changed elsewhere').first()).toBeVisible();
    await button(dialog, 'Save').click();
    await expect(dialog.getByRole('alert')).toContainText(/SHOP_BOT has changed.*Changed elsewhere.*Confirm again/);
    await accept(dialog, 'Save');
    await expect(region(page, 'Definition')).toContainText(/Typed first\s*Changed elsewhere/);
    await expect(fact(page, 'Domains')).toContainText('mail');
  });

  await test.step('a narrower definition says first what it ends', async () => {
    await site.grant(agent, { tool: 'mail.send', domain: 'mail' });
    const dialog = await openDialog(page, 'Edit');
    await expect(field(dialog, 'Purpose')).toHaveValue('Changed elsewhere');
    await fill(dialog, { 'Domains': 'mail', Reason: 'Only mail' });
    await button(dialog, 'Save').click();
    await expect(dialog.getByRole('alert')).toContainText(/^Not saved yet\. This would end 3 grants \(.*single in test.*\) and 1 open request \(single\)/);
    expect(await agent.stateOf(open)).toBe('pending_approval');
    await accept(dialog, 'Save');
    await expect(region(page, 'Grants').getByRole('rowheader')).toHaveText([/mail\.send/]);
    expect(await agent.stateOf(open)).toBe('denied');
  });

  await test.step('without activation it returns to draft', async () => {
    const dialog = await openDialog(page, 'Edit');
    await fill(dialog, { Purpose: 'Under review', Reason: 'Pause' });
    await checkbox(dialog, 'Activate it again').uncheck();
    await accept(dialog, 'Save');
    await expect(heading(page)).toHaveText('SHOP_BOT Draft');
    await expect(latest).toContainText('Under review');
  });
});

test('an agent changes hands, is suspended and retires', async ({ page, browse, site, agent }) => {
  const operator = await browse(await site.person('operator-1'));
  const open = await agent.ask('single', { summary: 'Refund order 7' });
  for (const each of [page, operator]) await each.goto(`/agents/${agent.id}`);

  await test.step('any operator may suspend, and no more', async () => {
    await confirm(operator, 'Suspend', 'Suspend', { Reason: 'It loops' });
    await expect(heading(operator)).toHaveText('SHOP_BOT Suspended');
    await expect(operator.getByRole('main').getByRole('button')).toHaveCount(0);
    await expect(tableRow(page, 'Refund order 7')).toContainText('Cancelled');
    expect(await agent.stateOf(open)).toBe('cancelled');
    expect((await agent.ask('single')).reason_code).toBe('agent_not_active');
  });

  await test.step('a new owner manages it at once', async () => {
    const dialog = await openDialog(page, 'Change owner');
    await field(dialog, 'New owner').selectOption('operator-1');
    await field(dialog, 'Reason').fill('Their team runs it');
    await accept(dialog, 'Hand over');
    await expect(notice(page)).toHaveText('operator-1 now owns SHOP_BOT.');
    await expect(fact(operator, 'Owner')).toHaveText('operator-1');
    await confirm(operator, 'Activate');
    await expect(button(operator, 'Edit')).toBeVisible();
    await expect(button(operator, 'Change owner')).toHaveCount(0);
    expect((await agent.ask('single')).state).toBe('pending_approval');
  });

  await test.step('retiring is final', async () => {
    await expect(heading(page)).toHaveText('SHOP_BOT Active');
    await confirm(page, 'Retire', 'Retire', { Reason: 'Replaced' });
    await expect(heading(page)).toHaveText('SHOP_BOT Retired');
    await expect(tableRow(page, 'test key')).toContainText('Revoked');
    await expect(page.getByRole('main').getByRole('button')).toHaveCount(0);
    await expect(agent.ask('single')).rejects.toThrow(': 401');
  });
});

test("a grant's use and time limits show, and a cleared machine subject returns to its default", async ({ page, site }) => {
  const agent = await site.agent();
  await site.grant(agent, { tool: 'slow', risk: 'medium', ttl_seconds: 5400 });
  await page.goto(`/agents/${agent.id}`);
  const grant = tableRow(region(page, 'Grants'), 'slow');
  await expect(grant).toContainText(/90 minutes to decide.*Never/);
  await agent.ask('slow');
  await expect(grant).toContainText('1 request');
  for (const [typed, shown] of [['svc-1', 'svc-1'], ['', 'agent:SHOP_BOT']]) {
    const dialog = await openDialog(page, 'Edit');
    await dialog.getByText('Autonomy, prompt policy and more').click();
    await fill(dialog, { 'Machine subject': typed, Reason: 'test' });
    await accept(dialog, 'Save');
    await expect(fact(page, 'Machine subject')).toHaveText(shown);
  }
});

test('what would surprise is said first, and a suspended agent stays so through an edit', async ({ page, site, agent, errors }) => {
  errors.allowFailed('/grants/create', 400);
  await page.goto(`/agents/${agent.id}`);
  const grant = (tool) => tableRow(region(page, 'Grants'), new RegExp(`^${tool}`));

  await test.step('a grant that nobody could approve, for as long as that is so', async () => {
    await expect(grant('dual')).toContainText('Nobody could approve the calls of the grant for dual: they need two operators, and only one is eligible.');
    await site.person('operator-2');
    await expect(grant('dual')).not.toContainText('Nobody could approve');
  });

  await test.step('a number in plain words, and a reviewer that does not exist', async () => {
    const dialog = await openDialog(page, 'Add grant');
    await dialog.getByText('Who approves').click();
    await field(dialog, 'Approvals').fill('1.5');
    await submitGrant(dialog, { tool: 'reviewed' });
    await expectMistake(field(dialog, 'Approvals'), /whole number/);
    await field(dialog, 'Approvals').clear();
    await expect(dialog.getByRole('alert')).toBeHidden();
    await field(dialog, 'Safety reviewer').selectOption('decide');
    await accept(dialog, 'Grant');
    await expect(grant('reviewed')).toContainText('This server has no safety reviewer');
  });

  await test.step('a second environment', async () => {
    await confirm(page, 'Suspend', 'Suspend', { Reason: 'It loops' });
    await expect(button(page, 'Activate')).toBeFocused();
    const dialog = await openDialog(page, 'Edit');
    await checkbox(dialog, 'Production').check();
    await fill(dialog, { Reason: 'Going live' });
    await button(dialog, 'Save').click();
    await expect(dialog.getByRole('alert')).toContainText(/^Not saved yet\..*must name its environment.*TWOKEY_ENVIRONMENT/);
    await accept(dialog, 'Save');
    await expect(fact(page, 'Environments')).toContainText(/production/i);
    await expect(heading(page)).toHaveText('SHOP_BOT Suspended');
  });
});

test('a mistake in a folded or hidden field of a new agent is shown', async ({ page, errors }) => {
  errors.allowFailed('/api/', 400);
  const fold = page.getByText('Autonomy, prompt policy and more');
  await page.goto('/agents/new');
  await expect(button(page, 'Create agent')).toBeEnabled();
  await fill(page, { Code: 'CODE_BOT', Name: 'Coder', Purpose: 'Writes code', 'For these tools': 'not a tool!' });
  await fold.click();
  await field(page, 'Tools whose output is trusted').fill('not a tool!');
  await fold.click();
  await radio(page, 'coding-agent').check();
  await button(page, 'Create agent').click();
  await expectMistake(field(page, 'Tools whose output is trusted'), /This/);
  await field(page, 'Tools whose output is trusted').clear();
  await button(page, 'Create agent').click();
  await expect(heading(page), 'a field that the template hides has no say').toHaveText('CODE_BOT is ready');
});
