import { expect, test } from './support/fixtures.js';
import { accept, confirm, expectMistake, field, fill, inHours, openDialog, shownOnce } from './support/forms.js';
import { button, region, tableRow } from './support/queue.js';

test('keys and short-lived credentials work until they are revoked', async ({ page, site, agent, errors }) => {
  errors.allowFailed('/keys/create', 400);
  errors.allowFailed('/credentials/issue', 400);
  await site.person('operator-1');
  await page.goto(`/agents/${agent.id}`);

  await test.step('a key that is tied to a person, and expires', async () => {
    const dialog = await openDialog(page, 'Create key');
    await fill(dialog, { Name: 'laptop', Expires: inHours(-2) });
    await field(dialog, 'Tied to').selectOption('operator-1');
    await button(dialog, 'Create').click();
    await expectMistake(field(dialog, 'Expires'), /future/);
    await field(dialog, 'Expires').fill(inHours(5.5));
    await accept(dialog, 'Create');

    const key = tableRow(region(page, 'Keys'), 'laptop');
    await expect(key).toContainText('Tied to operator-1');
    await expect(key.getByRole('cell')).toHaveText(['just now', 'Never', 'in 5 hours', 'Revoke']);
    const secret = await shownOnce(page, 'key');
    expect((await site.bearer(secret).ask('single')).on_behalf_of).toBe('operator-1');
    await expect(async () => {
      await page.reload();
      await expect(key).not.toContainText('Never', { timeout: 1000 });
    }).toPass({ timeout: 30_000 });
    expect(await page.content()).not.toContain(secret);

    await confirm(key, 'Revoke');
    await expect(key).toContainText('Revoked');
    await expect(site.bearer(secret).ask('single')).rejects.toThrow(': 401');
  });

  await test.step('credentials, revoked singly and all at once', async () => {
    const credentials = region(page, 'Short-lived credentials');
    const dialog = await openDialog(page, 'Issue credential');
    await field(dialog, 'Seconds that it lasts').fill('901');
    await button(dialog, 'Issue').click();
    await expectMistake(field(dialog, 'Seconds that it lasts'), /60 to 900/);
    await field(dialog, 'Seconds that it lasts').fill('900');
    await accept(dialog, 'Issue');
    const first = site.bearer(await shownOnce(page, 'credential'));
    expect((await first.ask('single')).state).toBe('pending_approval');
    await confirm(tableRow(credentials, 'shop'), 'Revoke');
    await expect(credentials).toContainText('None is live.');
    await expect(first.ask('single')).rejects.toThrow(': 401');

    const issue = () => agent.call('credentials/issue', { ttl_seconds: 600 });
    const issued = [await issue(), await issue()];
    await expect(tableRow(credentials, 'shop')).toHaveCount(2);
    await confirm(credentials, 'Revoke all');
    await expect(credentials).toContainText('None is live.');
    for (const { token } of issued) await expect(site.bearer(token).ask('single')).rejects.toThrow(': 401');
    expect((await agent.ask('single')).state).toBe('pending_approval');
  });
});

test('keys have names of their own, and the dialog that revokes one says which', async ({ page, agent }) => {
  await page.goto(`/agents/${agent.id}`);
  const keys = region(page, 'Keys');
  await confirm(page, 'Create key', 'Create');
  await expect(tableRow(keys, /^default/)).toBeVisible();
  const dialog = await openDialog(page, 'Create key');
  await expect(field(dialog, 'Name')).toHaveValue('key 2');
  await field(dialog, 'Name').fill('default');
  await button(dialog, 'Create').click();
  await expectMistake(field(dialog, 'Name'), /another of the agent's keys/);
  await field(dialog, 'Name').fill('key 2');
  await accept(dialog, 'Create');
  const secret = await shownOnce(page, 'key');

  await openDialog(tableRow(keys, /^default/), 'Revoke');
  await expect(dialog).toHaveAccessibleName('Revoke the key “default”?');
  await expect(dialog).toContainText('has never been used');
  await accept(dialog, 'Revoke');
  await page.getByRole('link', { name: 'Connect', exact: true }).click();
  await expect(region(page, 'First, in your terminal')).toContainText(`TWOKEY_KEY=${secret}`);
});
