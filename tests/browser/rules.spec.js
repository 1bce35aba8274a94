import { expect, test } from './support/fixtures.js';
import { accept, confirm, expectMistake, field, openDialog, radio, submitRule, tryCall } from './support/forms.js';
import { button, fact, region, tableRow } from './support/queue.js';
import { FREE } from './support/site.js';

test('rules and prohibitions change what a tried call and a real one get', async ({ page, site, agent, errors }) => {
  errors.allowFailed('/rules/create', 400);
  await site.person('operator-2');
  await site.grant(agent, { tool: 'pay.*', ...FREE });
  const refund = (cents) => agent.ask('pay.refund', { call: { arguments: { cents } } });
  const tryRefund = (cents) => tryCall(page, 'pay.refund', JSON.stringify({ cents }));
  const rule = tableRow(page, 'large-refunds');
  await page.goto('/rules');

  await test.step('add', async () => {
    const dialog = await openDialog(page, 'Add rule');
    const large = { name: 'large-refunds', tools: 'pay.*', effect: 'Ask two people' };
    await submitRule(dialog, { ...large, when: 'args.cents >> 1000' });
    await expect(dialog.getByRole('alert')).toContainText(/line 1, column \d+/);
    await expect(field(dialog, 'When')).toBeFocused();
    await expect(field(dialog, 'When')).toHaveValue('args.cents >> 1000');
    await radio(dialog, 'The agent runs it').check();
    await submitRule(dialog, { ...large, when: 'args.cents > 1000' });
    await expect(rule).toContainText(/args\.cents > 1000.*All agents.*pay\.\*.*Ask two people.*Then the agent/);
  });

  await test.step('try', async () => {
    await expect(await tryRefund(5)).toContainText(/Allowed at once.*A grant lets it execute pay\.\*/);
    await expect(await tryRefund(1001)).toContainText(/Needs two people.*Rule “large-refunds” asks for two people/);
    await expect(await tryRefund('5')).toContainText(/Needs two people.*failed .*so the rule takes its effect/);
    const decision = await tryCall(page, 'single', '{"command": "ls | wc", "to": "sales@example.org"}');
    await expect(decision).toContainText('Needs one person');
    await expect(fact(decision, 'Programs run')).toHaveText('ls, wc');
    await expect(fact(decision, 'Hosts in the arguments')).toHaveText('example.org');
    await tryCall(page, 'single', '{"cents": ');
    await expect(field(page, 'Arguments, as JSON')).toHaveAttribute('aria-invalid', 'true');
    await expect(decision).not.toContainText('Needs one person');
    expect((await site.admin.call('requests/list')).items).toEqual([]);
    expect((await refund(1001)).approvals_required).toBe(2);
  });

  await test.step('edit and remove', async () => {
    const dialog = await openDialog(rule, 'Edit');
    await expect(field(dialog, 'When')).toHaveValue('args.cents > 1000');
    await expect(radio(dialog, 'The agent runs it')).toBeChecked();
    await radio(dialog, 'Deny').check();
    await field(dialog, 'Agent').selectOption('SHOP_BOT');
    await accept(dialog, 'Save');
    await expect(rule).toHaveText([/SHOP_BOT.*Deny/]);
    await expect(await tryRefund(1001)).toContainText('Denied: a rule');
    expect((await refund(1001)).reason_code).toBe('rule_denied');

    await confirm(rule, 'Revoke');
    await expect(page.getByText('No rules.')).toBeVisible();
    expect((await refund(1001)).state).toBe('authorized');
  });

  await test.step('prohibit and lift', async () => {
    const prohibited = region(page, 'Prohibited tools');
    await expect(prohibited).toContainText('drop_database');
    await confirm(prohibited, 'Prohibit a tool', 'Prohibit', { Tool: 'PAY.ref*' });
    await expect(await tryRefund(5)).toContainText('Denied: prohibited tool');
    expect((await refund(5)).reason_code).toBe('prohibited_action');
    await confirm(prohibited, 'Lift');
    await expect(button(prohibited, 'Lift')).toHaveCount(0);
    expect((await refund(5)).state).toBe('authorized');
  });
});

test('the form refuses a comparison that can never hold, and an escalation that would come too late', async ({ page, site, agent, errors }) => {
  errors.allowFailed('/rules/create', 400);
  for (const name of ['sre', 'leads']) await site.group(name);
  await page.goto('/rules');
  const dialog = await openDialog(page, 'Add rule');
  const careful = { name: 'careful', effect: 'Ask a person' };
  for (const [when, why] of [
    ["environment == 'Production'", /never match.*'production'/],
    ["agent == 'shop_bot'", /never match.*upper case/],
    ["'https://example.com' in hosts", /never match.*without a scheme/],
  ]) {
    await submitRule(dialog, { ...careful, when });
    await expectMistake(field(dialog, 'When'), why);
  }

  await dialog.getByText('Who approves').click();
  await dialog.getByRole('combobox', { name: 'Group' }).selectOption('sre');
  await dialog.getByRole('combobox', { name: 'Escalate to' }).selectOption('leads');
  await field(dialog, 'After seconds').fill('300');
  await submitRule(dialog, { ...careful, when: "environment == 'test'" });
  await expectMistake(field(dialog, 'After seconds'), /less than the time to decide.*300 seconds/);
  expect((await site.admin.call('rules/list')).items).toEqual([]);

  await field(dialog, 'After seconds').fill('299');
  await accept(dialog, 'Save');
  expect((await agent.ask('single')).groups).toMatchObject([{ group: 'sre', escalate_to: 'leads' }]);
});

test('a stored rule that can never match is marked, until it is put right', async ({ page, server, site }) => {
  await site.admin.call('rules/create', { name: 'careful', when: "environment == 'production'", effect: 'deny' });
  await server.kill();
  const disconnect = await server.sql("UPDATE rules SET document = replace(document, 'production', 'Production')");
  await disconnect();
  await server.start();
  await page.goto('/rules');
  const rule = tableRow(page, 'careful');
  await expect(rule).toContainText('can never match');

  const dialog = await openDialog(rule, 'Edit');
  await field(dialog, 'When').fill("environment == 'production'");
  await accept(dialog, 'Save');
  await expect(rule).toHaveText([/'production'/]);
  await expect(rule).not.toContainText('can never match');
});
