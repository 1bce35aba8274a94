import { expect, PASSWORD, test } from './support/fixtures.js';
import { accept, chooseRoles, confirm, expectMistake, field, fill, inHours } from './support/forms.js';
import { openDialog, shownOnce, signIn } from './support/forms.js';
import { button, expectLive, notice, openQueue, row, section, tableRow } from './support/queue.js';
import { Site } from './support/site.js';

const NEW_PASSWORD = 'another long phrase';

test("an admin changes a person's roles, access and password, but keeps one admin", async ({ page, browse, site, errors }) => {
  for (const path of ['/users/set_roles', '/users/disable']) errors.allowFailed(path, 409);
  errors.allowEndedSignIn();
  const theirs = await browse(await site.person('operator-1'));
  const person = tableRow(page, 'operator-1');
  for (const each of [page, theirs]) await each.goto('/people');

  await test.step('the last admin stays', async () => {
    const dialog = await openDialog(tableRow(page, /^admin/), 'Change roles');
    await chooseRoles(dialog, ['Operator']);
    await button(dialog, 'Save').click();
    await expect(dialog.getByRole('alert')).toContainText('The last admin cannot be removed');
    await accept(dialog, 'Back');
    await openDialog(tableRow(page, /^admin/), 'Disable');
    await button(dialog, 'Disable').click();
    await expect(dialog.getByRole('alert')).toContainText('The last admin cannot be removed');
    await accept(dialog, 'Back');
  });

  await test.step('new roles reach an open page', async () => {
    await expect(button(theirs, 'Add person')).toHaveCount(0);
    const dialog = await openDialog(person, 'Change roles');
    await chooseRoles(dialog, ['Admin', 'Auditor']);
    await accept(dialog, 'Save');
    await expect(person.getByRole('cell').first()).toHaveText(/^Admin\s*Auditor$/);
    await expect(button(theirs, 'Add person')).toBeVisible();
  });

  await test.step('disable and enable', async () => {
    await confirm(person, 'Disable');
    await expect(theirs).toHaveURL(/\/login/);
    await confirm(person, 'Enable');
    await expect(person).not.toContainText('Disabled');
    await signIn(theirs, 'operator-1');
    await expect(button(theirs, 'Add person')).toBeEnabled();
  });

  await test.step('reset the password', async () => {
    await confirm(person, 'Reset password', 'Reset', { 'New password': NEW_PASSWORD });
    await expect(theirs).toHaveURL(/\/login/);
    await signIn(theirs, 'operator-1', NEW_PASSWORD);
    await expect(theirs).toHaveURL('/people');
  });
});

test('a person makes and revokes a token, and changes their password', async ({ page, browse, site, agent, errors }) => {
  errors.allowFailed('/auth/change_password', 400);
  errors.allowEndedSignIn();
  const elsewhere = await browse((await Site.at(site.origin)).admin);
  for (const each of [page, elsewhere]) await openQueue(each);
  await section(page, 'admin').click();

  await test.step('a token', async () => {
    await confirm(page, 'Create token', 'Create', { Name: 'policy repository', Expires: inHours(50) });
    const token = tableRow(page, 'policy repository');
    await expect(token).toContainText('in 2 days');
    const script = site.bearer(await shownOnce(page, 'token'));
    // A use that shows up meanwhile must not close the dialog.
    const dialog = await openDialog(token, 'Revoke');
    expect((await script.call('auth/me')).username).toBe('admin');
    await agent.ask('free');
    await expect(token.locator('[data-label="Last used"]')).not.toHaveText('Never');
    await accept(dialog, 'Revoke');
    await expect(token).toContainText('Revoked');
    await expect(script.call('auth/me')).rejects.toThrow(': 401');
  });

  await test.step('mistakes in the password form', async () => {
    const dialog = await openDialog(page, 'Change password');
    await fill(dialog, { 'Current password': 'not the password', 'New password': NEW_PASSWORD, 'Repeat it': 'a slip' });
    await button(dialog, 'Change').click();
    await expectMistake(field(dialog, 'Repeat it'), /differs/);
    await field(dialog, 'Repeat it').fill(NEW_PASSWORD);
    await button(dialog, 'Change').click();
    await expectMistake(field(dialog, 'Current password'), /wrong|not/);
    await field(dialog, 'Current password').fill(PASSWORD);
    await accept(dialog, 'Change');
  });

  await test.step('this tab stays signed in and live, and the other does not', async () => {
    await expect(notice(page)).toContainText('Changed your password');
    await expect(elsewhere).toHaveURL(/\/login/);
    await signIn(elsewhere, 'admin', NEW_PASSWORD);
    await expectLive(elsewhere);
    await section(page, 'Queue').click();
    await expectLive(page);
    await agent.ask('single', { summary: 'Refund order 7' });
    await expect(row(page, 'Refund order 7')).toBeVisible();
  });
});
