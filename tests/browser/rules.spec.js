import { expect, test } from './support/fixtures.js';
import { accept, confirm, field, openDialog, radio, submitRule, tryCall } from './support/forms.js';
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
