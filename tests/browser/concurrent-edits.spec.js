// Someone else changes a thing while its form is open.

import { expect, test } from './support/fixtures.js';
import { accept, checkbox, field, fill, openDialog } from './support/forms.js';
import { button, fact, region, tableRow } from './support/queue.js';

test('a rule that is changed, and then revoked, keeps what was typed and asks again', async ({ page, site }) => {
  const terms = { name: 'large', effect: 'deny' };
  const first = await site.admin.call('rules/create', { ...terms, when: 'args.cents > 1' });
  const conditions = async () => (await site.admin.call('rules/list')).items.filter((rule) => !rule.revoked_at).map(({ when }) => when);
  await page.goto('/rules');
  const dialog = await openDialog(tableRow(page, 'large'), 'Edit');
  await fill(dialog, { When: 'args.cents > 3' });
  await site.admin.call('rules/create', { ...terms, when: 'args.cents > 2', replaces: first.id });
  await button(dialog, 'Save').click();
  await expect(dialog.getByRole('alert')).toContainText(/someone has changed this rule.*args\.cents > 2/);
  expect(await conditions()).toEqual(['args.cents > 2']);
  await accept(dialog, 'Save');
  await expect(tableRow(page, 'large')).toHaveText([/args\.cents > 3/]);

  await openDialog(tableRow(page, 'large'), 'Edit');
  await fill(dialog, { When: 'args.cents > 4' });
  await site.admin.call('rules/revoke', { rule_id: (await site.admin.call('rules/list')).items.find((rule) => !rule.revoked_at).id });
  await button(dialog, 'Save').click();
  await expect(dialog.getByRole('alert')).toContainText('revoked or renamed');
  await accept(dialog, 'Save');
  expect(await conditions()).toEqual(['args.cents > 4']);
});

test("a person's roles, a group and a channel keep both changes", async ({ page, site }) => {
  const person = await site.person('operator-1');
  await site.person('operator-2');
  const group = await site.group('sre', 'operator-1');
  await page.goto('/people');

  await test.step('roles', async () => {
    const row = tableRow(page, /^operator-1/);
    const dialog = await openDialog(row, 'Change roles');
    await checkbox(dialog, 'Auditor').check();
    const refreshed = page.waitForResponse(async (response) => response.url().endsWith('/console/people') && (await response.text()).includes('"member"'));
    await site.admin.call('users/set_roles', { user_id: person.id, roles: ['member'] });
    await refreshed;
    await accept(dialog, 'Save');
    await expect(row.getByRole('cell').first()).toHaveText(/^Auditor\s*Member$/);
  });

  await test.step('members', async () => {
    const row = tableRow(region(page, 'Groups'), 'sre');
    const dialog = await openDialog(row, 'Change members');
    await checkbox(dialog, 'operator-2').check();
    await site.admin.call('groups/change_members', { group_id: group.id, remove: ['operator-1'] });
    await accept(dialog, 'Save');
    await expect.soft(row.getByRole('cell').first()).toHaveText('operator-2');
  });

  await test.step('a channel', async () => {
    const destination = { webhook: { url: `${site.origin}/unused` } };
    const { id } = await site.admin.call('channels/create', { name: 'on-call', destination, topics: ['needs_approval'] });
    await page.goto('/settings');
    const dialog = await openDialog(page, 'Edit');
    await field(dialog, 'Name').fill('night shift');
    await site.admin.call('channels/update', { channel_id: id, topics: ['decided'] });
    await accept(dialog, 'Save');
    await expect(fact(page.getByRole('article', { name: 'night shift' }), 'Sends on')).toHaveText('Decided');
  });
});
