import { expect, test } from './support/fixtures.js';
import { confirm, openDialog, signIn } from './support/forms.js';
import { addPasskey, Authenticator, touchFor } from './support/passkey.js';
import { button, card, expectLive, openCard, pane, region, tableRow } from './support/queue.js';
import { events, openAudit } from './support/audit.js';
import { Site } from './support/site.js';

test.describe(() => {
  test.use({ settings: '' });

  test('a passkey is added, signs in, and stops once it is removed', async ({ page, errors }) => {
    errors.allowEndedSignIn();
    const device = await Authenticator.on(page);
    await addPasskey(page);
    await expect(tableRow(page, 'work laptop')).toContainText('Never');

    await test.step('a device holds only one for an account', async () => {
      const dialog = await openDialog(page, 'Add passkey');
      await dialog.getByLabel('Name').fill('again');
      await button(dialog, 'Add').click();
      await expect(dialog.getByRole('alert')).toContainText('already holds a passkey');
      await button(dialog, 'Back').click();
    });

    await button(page, 'Sign out').click();
    await expect(page).toHaveURL(/\/login/);
    await page.goto('/account');
    await button(page, 'Use a passkey').click();
    await expect(tableRow(page, 'This browser')).toContainText('by passkey');
    await expect(tableRow(page, 'work laptop')).not.toContainText('Never');

    await confirm(tableRow(page, 'work laptop'), 'Remove');
    await expect(region(page, 'Passkeys')).toContainText('No passkeys.');
    await button(page, 'Sign out').click();
    await button(page, 'Use a passkey').click();
    await expect(page.getByRole('alert')).toHaveText('This passkey does not open an account here.');

    await device.verifies(false);
    await button(page, 'Use a passkey').click();
    await expect(page.getByRole('alert')).toContainText('No passkey was used');
    await signIn(page, 'admin');
    await expectLive(page);
  });

  test("a sign-in's answer works once", async ({ page, site }) => {
    await Authenticator.on(page);
    await addPasskey(page);
    await page.goto('about:blank');
    await page.context().clearCookies();
    await page.goto('/login');
    const sent = page.waitForRequest('**/api/console/login');
    await button(page, 'Use a passkey').click();
    const answer = (await sent).postData();
    await expectLive(page);
    await expect(site.admin.call('/api/console/login', answer)).rejects.toThrow(/: 40[19] /);
  });
});

test('opened by its address, the console says where passkeys work', async ({ browse }) => {
  const page = await browse();
  await page.goto('/login');
  await button(page, 'Use a passkey').click();
  await expect(page.getByRole('alert')).toContainText('opened as localhost');
});

test('with the default public URL, a passkey works at localhost', async ({ browse, site }) => {
  const page = await browse();
  await Authenticator.on(page);
  await page.goto(`${site.origin.replace('127.0.0.1', 'localhost')}/account`);
  await signIn(page, 'admin');
  await confirm(page, 'Add passkey', 'Add', { Name: 'work laptop' });
  expect((await site.admin.call('auth/me')).sign_in_methods).toEqual(['password', 'passkey']);
});

test('a person sees their own browsers, and ends one', async ({ page, browse, site, errors }) => {
  errors.allowEndedSignIn();
  const operator = await site.person('operator-1');
  const elsewhere = await browse();
  await elsewhere.goto('/login');
  await signIn(elsewhere, 'admin');
  await expectLive(elsewhere);

  await page.goto('/account');
  const browsers = region(page, 'Where you are signed in');
  await expect(browsers.getByRole('rowheader')).toHaveCount(2);
  await expect(tableRow(browsers, /^Chrome/)).toContainText('From 127.0.0.1, by password');
  await confirm(tableRow(browsers, /^Chrome/), 'End', 'Sign it out');
  await expect(elsewhere).toHaveURL(/\/login/);
  await expect(browsers.getByRole('rowheader')).toHaveCount(1);
  await expect(browsers).toContainText('This browser');

  const [theirs] = (await operator.call('sign_ins/list')).items;
  await expect(site.admin.call('sign_ins/end', { sign_in_id: theirs.id })).rejects.toThrow(': 404');
  expect((await operator.call('auth/me')).username).toBe('operator-1');
});

test.describe('with a passkey demanded for dual control', () => {
  test.use({ settings: '[sign_in]\npasskey_for_dual_control = true' });

  test('each of two people touches theirs, and the log says so', async ({ page, browse, site, agent }) => {
    const second = await browse(await site.person('operator-2'));
    const devices = [];
    for (const each of [page, second]) {
      devices.push(await Authenticator.on(each));
      await addPasskey(each);
    }
    const request = await agent.ask('dual');
    await openCard(page, request);
    await button(page, 'Give first approval').click();
    await expect(region(page, 'Approvals: 1 of 2')).toContainText('with a passkey');

    await openCard(second, request);
    await button(second, 'Give second approval').click();
    await expect(card(second)).toContainText('Approvals: 2 of 2');
    expect(await agent.consume(request)).toBe('granted');
    await openAudit(page);
    await expect(events(page).filter({ hasText: "Approved dual, with a passkey's touch" })).toHaveCount(2);

    const unconfirmed = await agent.ask('dual');
    await devices[0].verifies(false);
    await openCard(page, unconfirmed);
    await button(page, 'Give first approval').click();
    await expect(pane(page).getByRole('alert')).toContainText('No passkey was used');
    expect((await agent.reread(unconfirmed)).votes).toEqual([]);
  });

  test('a touch is good for one request, one person and one vote', async ({ page, site, agent }) => {
    const other = await site.person('operator-2');
    await Authenticator.on(page);
    await addPasskey(page);
    // The same call twice, so that only the id tells them apart.
    const [request, twin] = [await agent.ask('dual'), await agent.ask('dual')];
    await expect(site.admin.vote(request, 'approve')).rejects.toThrow('needs a touch of your passkey');

    const touch = await touchFor(page, site.admin, request);
    await expect(site.admin.vote(twin, 'approve', { touch })).rejects.toThrow('given for something else');
    await expect(other.vote(request, 'approve', { touch })).rejects.toThrow('given for something else');
    const forOtherCall = await touchFor(page, site.admin, { ...request, request_hash: '0'.repeat(64) });
    await expect(site.admin.vote(request, 'approve', { touch: forOtherCall })).rejects.toThrow('given for something else');
    const crossed = { ...(await touchFor(page, site.admin, twin)), credential: touch.credential };
    await expect(site.admin.vote(twin, 'approve', { touch: crossed })).rejects.toThrow('was not accepted');

    expect((await site.admin.vote(request, 'approve', { touch })).approvals).toBe(1);
    await expect(site.admin.vote(request, 'approve', { touch })).rejects.toThrow('has been used');
    expect((await agent.reread(twin)).votes).toEqual([]);
  });

  test('a passkey newer than the request cannot approve it, and nothing else needs one', async ({ page, site, agent }) => {
    await site.person('operator-2');
    const [request, single] = [await agent.ask('dual'), await agent.ask('single')];
    expect((await site.admin.vote(single, 'approve')).state).toBe('authorized');
    await Authenticator.on(page);
    await addPasskey(page);
    await expect(touchFor(page, site.admin, request)).rejects.toThrow('added before the request was made');

    await openCard(page, request);
    await expect(pane(page)).toContainText('a passkey that you added before the request was made');
    await expect(button(page, 'Deny')).toBeEnabled();
    await expect(button(page, 'Approve')).toBeDisabled();
    await button(page, 'Deny').click();
    await expect.poll(() => agent.stateOf(request)).toBe('denied');
  });

  test('a password alone cannot remove a passkey', async ({ page, site }) => {
    await Authenticator.on(page);
    await addPasskey(page);
    const { admin } = await Site.at(site.origin);
    const [{ id }] = (await admin.call('/api/console/security')).passkeys;
    await expect(admin.call('/api/console/remove_passkey', { passkey_id: id })).rejects.toThrow('needs a touch of one that you have');
    await confirm(tableRow(page, 'work laptop'), 'Remove');
    await expect(region(page, 'Passkeys')).toContainText('Here you need one to approve under dual control');
  });
});
