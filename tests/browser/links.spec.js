import { expect, test } from './support/fixtures.js';
import { confirm, expectMistake, field, fill, openDialog, shownOnce, signIn } from './support/forms.js';
import { addPasskey, Authenticator } from './support/passkey.js';
import { button, expectLive, section, tableRow } from './support/queue.js';

test.use({ settings: '' });

const NEW_PASSWORD = 'another long phrase';

async function choosePassword(page, again = NEW_PASSWORD) {
  await expect(button(page, 'Use this password')).toBeEnabled();
  await fill(page, { Password: NEW_PASSWORD, 'Repeat it': again });
  await button(page, 'Use this password').click();
}

async function expectSpent(page, url) {
  await page.goto(url);
  await expect(page.getByRole('main')).toContainText('This link has been used, has expired or is not whole');
  await expect(button(page, 'Create a passkey')).toHaveCount(0);
}

test('an invited person joins with a passkey, once', async ({ page, browse, errors }) => {
  errors.allowFailed('/remove_passkey', 409);
  await page.goto('/people');
  await confirm(page, 'Invite', 'Create link', { Username: 'operator-1' });
  const url = await shownOnce(page, 'link');
  await expect(tableRow(page, 'operator-1')).toContainText('Invited');

  const theirs = await browse();
  await Authenticator.on(theirs);
  await theirs.goto(url);
  await expect(theirs.getByRole('main')).toContainText('For the account operator-1');
  await button(theirs, 'Create a passkey').click();
  await expectLive(theirs);
  await expect(tableRow(page, 'operator-1')).toContainText('Passkey');

  await section(theirs, 'operator-1').click();
  const dialog = await openDialog(tableRow(theirs, 'First passkey'), 'Remove');
  await button(dialog, 'Remove').click();
  await expect(dialog.getByRole('alert')).toContainText('your only way to sign in');
  await expect(button(theirs, 'Change password')).toHaveCount(0);

  await expectSpent(await browse(), url);
});

test('a recovery link replaces a lost passkey, and ends what the account had open', async ({ page, browse, site, agent, errors }) => {
  errors.allowEndedSignIn();
  errors.allowFailed('/auth/login', 401);
  const person = await site.person('operator-1');
  const lost = await browse(person);
  await Authenticator.on(lost);
  await addPasskey(lost);
  const request = await agent.ask('single');
  await person.vote(request, 'approve');

  const { url: earlier } = await site.admin.call('users/recover', { user_id: person.id });
  await page.goto('/people');
  await confirm(tableRow(page, 'operator-1'), 'One-time link', 'Create link');
  const url = await shownOnce(page, 'link');
  const theirs = await browse();
  await expectSpent(theirs, earlier);
  expect((await person.call('auth/me')).sign_in_methods).toEqual(['password', 'passkey']);

  await Authenticator.on(theirs);
  await theirs.goto(url);
  await expect(theirs.getByRole('main')).toContainText('replaces its password and all its passkeys');
  await button(theirs, 'Create a passkey').click();
  await expectLive(theirs);
  expect(await agent.consume(request)).not.toBe('granted');

  await expect(lost).toHaveURL(/\/login/);
  await button(lost, 'Use a passkey').click();
  await expect(lost.getByRole('alert')).toHaveText('This passkey does not open an account here.');
  await signIn(lost, 'operator-1');
  await expect(lost.getByRole('alert').first()).toHaveText('The username or password is wrong.');
});

test('a locked-out admin gets a link on the server, and chooses a password', async ({ browse, server, site }) => {
  const [path] = server.command('user', 'recover', 'admin').match(/\/join\?token=\S+/);
  const page = await browse();
  await page.goto(path);
  await choosePassword(page, 'a slip');
  await expectMistake(field(page, 'Repeat it'), /differs/);
  await choosePassword(page);
  await expect(section(page, 'Settings')).toBeVisible();
  await expect(site.admin.call('auth/me')).rejects.toThrow(': 401');
  await site.admin.call('auth/login', { username: 'admin', password: NEW_PASSWORD });
});

test('a link ends when its account is disabled, and one that is cut off opens nothing', async ({ browse, site }) => {
  const { user, url } = await site.admin.call('users/invite', { username: 'operator-1', roles: ['operator'] });
  const page = await browse();
  for (const broken of [url.slice(0, -1), '/join']) await expectSpent(page, broken);
  for (const action of ['disable', 'enable']) await site.admin.call(`users/${action}`, { user_id: user.id });
  await expectSpent(page, url);
});
