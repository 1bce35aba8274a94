import { expect, PASSWORD, test as plain } from './support/fixtures.js';
import { field, openDialog, signIn } from './support/forms.js';
import { expectLinksKept } from './support/links.js';
import { addPasskey, Authenticator } from './support/passkey.js';
import { continueLink, Provider, signOn } from './support/provider.js';
import { button, card, expectLive, openQueue, tableRow } from './support/queue.js';

const test = plain.extend({
  /** Starts a provider, and points Twokey at it. */
  provide: async ({ server }, use) => {
    const providers = [];
    await use(async (people, settings) => {
      const provider = Object.assign(new Provider(), { people });
      providers.push(provider);
      await provider.start(new URL(server.origin).port);
      await provider.serve(server, settings);
      return provider;
    });
    for (const provider of providers) provider.close();
  },
});
test.use({ settings: '' });

const CALLBACK = '/auth/oidc/callback';
const staff = (preferred_username, ...groups) => ({ preferred_username, groups: ['staff', ...groups] });
const me = async (site, page) => (await site.behind(page)).call('auth/me');

async function expectRefusal(site, page, text) {
  await expect(page.getByRole('main')).toContainText(text);
  await expect(me(site, page)).rejects.toThrow(': 401');
}

/** Signs in at the provider without following its last redirect, and returns where that leads. */
async function callbackOf(page, subject) {
  let url = '/auth/oidc/start';
  while (!url.includes(CALLBACK)) {
    const response = await page.request.get(url.includes('/interaction/') ? `${url}?subject=${subject}` : url, { maxRedirects: 0 });
    url = new URL(response.headers().location, response.url()).href;
  }
  return new URL(url);
}

test('the code flow makes an account, and returns to the requested page', async ({ provide, browse, site, agent }) => {
  const provider = await provide({ 'subject-1': staff('operator-1') });
  const request = await agent.ask('single', { summary: 'Refund order 7' });
  const page = await browse();
  const asked = page.waitForRequest((sent) => sent.url().startsWith(`${provider.issuer}/auth?`));
  await signOn(page, 'subject-1', `/requests/${request.id}?view=all`);

  expect(Object.fromEntries(new URL((await asked).url()).searchParams)).toMatchObject({
    response_type: 'code',
    code_challenge_method: 'S256',
    state: expect.stringMatching(/.{20}/),
    nonce: expect.stringMatching(/.{20}/),
  });
  await expect(page).toHaveURL(`/requests/${request.id}?view=all`);
  await button(page, 'Approve').click();
  await expect(card(page)).toContainText('Approved operator-1');
  expect((await agent.reread(request)).votes).toMatchObject([{ signed_in_with: 'oidc' }]);
  expect(await me(site, page)).toMatchObject({ roles: ['operator'], sign_in_methods: ['oidc'] });

  await page.goto('/auth/oidc/start?next=//localhost:1/elsewhere');
  await expect(page).toHaveURL('/');
});

test("single sign-on keeps a link's query as it was", async ({ provide, browse, agent }) => {
  await provide({ 'subject-1': staff('operator-1') });
  const page = await browse();
  await expectLinksKept(page, agent, (link) => signOn(page, 'subject-1', link));
});

const SHAPES = {
  Auth0: { claims: { updated_at: '2026-03-01T09:30:00.123Z' } },
  Cognito: { claims: { email: 'operator-1@example.com', email_verified: 'true' } },
  Zitadel: { token: { aud: ['project-1', 'twokey'], azp: 'twokey' } },
};

for (const [name, { claims, token }] of Object.entries(SHAPES)) {
  test(`a token in the shape of ${name}'s signs in`, async ({ provide, browse, site }) => {
    const provider = await provide({ 'subject-1': { ...staff('operator-1'), ...claims } });
    provider.idToken = { ...claims, ...token };
    const page = await browse();
    await signOn(page, 'subject-1');
    expect(await me(site, page)).toMatchObject({ username: 'operator-1', roles: ['operator'] });
  });
}

test('a token for several audiences must be issued to this client, and name it', async ({ provide, browse, site, errors }) => {
  errors.allowFailed(CALLBACK, 503);
  const provider = await provide({ 'subject-1': staff('operator-1') });
  const page = await browse();
  for (const token of [
    { aud: ['twokey', 'other'], azp: 'other' },
    { aud: ['twokey', 'other'], azp: undefined },
    { aud: ['project-1', 'other'], azp: 'twokey' },
    { aud: 'other', azp: 'twokey' },
  ]) {
    provider.idToken = token;
    await page.context().clearCookies();
    await signOn(page, 'subject-1');
    await expectRefusal(site, page, 'failed while verifying the ID token');
  }
  expect((await site.admin.call('users/list')).items).toHaveLength(1);
});

test('the provider makes a member, who comes back to the page for a login code', async ({ provide, browse, site }) => {
  await provide({ 'subject-1': { preferred_username: 'dev-1', groups: ['developers'] } });
  const page = await browse();
  await signOn(page, 'subject-1');
  expect(await me(site, page)).toMatchObject({ roles: ['member'] });
  await page.goto('/auth/oidc/start?next=/device');
  await expect(field(page, 'Code')).toBeVisible();
});

test('roles and groups follow the claims at each sign-in', async ({ provide, browse, site, agent, errors }) => {
  errors.allowFailed(CALLBACK, 403);
  errors.allowEndedSignIn();
  const people = { 'subject-1': staff('operator-1', 'audit', '/SRE', 'cn=finance', 'unknown') };
  await provide(people, { oidc: 'groups = { payments = ["cn=finance"] }' });
  for (const name of ['sre', 'payments', 'leads']) await site.group(name);
  await site.grant(agent, { tool: 'restart', approvers: { group: 'sre' } });
  const page = await browse();
  await signOn(page, 'subject-1');
  expect(await me(site, page)).toMatchObject({ roles: ['operator', 'auditor'], groups: ['payments', 'sre'] });
  const request = await agent.ask('restart');
  await (await site.behind(page)).vote(request, 'approve');

  people['subject-1'] = staff('operator-1', 'leads');
  await page.goto('/auth/oidc/start');
  await expectLive(page);
  expect(await me(site, page)).toMatchObject({ roles: ['operator'], groups: ['leads'] });
  expect(await agent.consume(request)).not.toBe('granted');

  people['subject-1'].groups = ['leads'];
  const elsewhere = await browse();
  await signOn(elsewhere, 'subject-1');
  await expectRefusal(site, elsewhere, 'The provider gives you no role in Twokey');
  await expect(page).toHaveURL(/\/login/);
});

test('other claims can give the name and the roles, and admins can keep the groups', async ({ provide, browse, site }) => {
  const claims = { preferred_username: 'unused', email: 'operator-1@example.com', groups: ['admins', 'sre'], realm_access: { roles: ['staff'] } };
  await provide({ 'subject-1': claims }, { oidc: 'username_claim = "email"\nroles_claim = "realm_access.roles"\ngroups_claim = ""' });
  await site.group('sre');
  const page = await browse();
  await signOn(page, 'subject-1');
  expect(await me(site, page)).toMatchObject({ username: 'operator-1@example.com', roles: ['operator'], groups: [] });
});

test('an account is found by issuer and subject, and never by name', async ({ provide, browse, site, errors }) => {
  errors.allowFailed(CALLBACK, 409);
  errors.allowFailed(CALLBACK, 403);
  const people = { first: staff('operator-1'), namesake: staff('operator-1'), 'local-namesake': staff('admin', 'admins') };
  await provide(people);
  const [page, other] = [await browse(), await browse()];
  const signOnAnew = async (subject) => {
    await other.context().clearCookies();
    await signOn(other, subject);
  };
  await signOn(page, 'first');
  const { id } = await me(site, page);

  await signOnAnew('namesake');
  await expectRefusal(site, other, 'An account called operator-1 exists');
  await signOnAnew('local-namesake');
  await expectRefusal(site, other, 'An account called admin exists');

  people.first = staff('renamed');
  await page.goto('/auth/oidc/start?next=/account');
  await expect(page.getByRole('heading', { name: 'operator-1' })).toBeVisible();
  expect((await me(site, page)).id).toBe(id);
  await page.close();

  await site.admin.call('users/disable', { user_id: id });
  await signOnAnew('first');
  await expectRefusal(site, other, 'Your account is disabled');
  await site.admin.call('users/enable', { user_id: id });

  await provide({ first: staff('operator-1') });
  await signOnAnew('first');
  await expectRefusal(site, other, 'An account called operator-1 exists');
});

test('a callback works once, with its state, in the browser that began it', async ({ provide, browse, site, errors }) => {
  for (const status of [403, 503]) errors.allowFailed(CALLBACK, status);
  await provide({ 'subject-1': staff('operator-1') });
  const [page, other] = [await browse(), await browse()];
  const callback = await callbackOf(page, 'subject-1');
  const begun = await page.context().cookies(site.origin);

  await test.step('another browser, with no sign-in under way and then with its own', async () => {
    await other.goto(callback.href);
    await expectRefusal(site, other, 'did not start in this browser');
    await callbackOf(other, 'subject-1');
    await other.goto(callback.href);
    await expectRefusal(site, other, 'did not start in this browser');
  });

  await test.step("another sign-in's code does not fit this one's verifier", async () => {
    const mixed = new URL(callback);
    mixed.searchParams.set('code', (await callbackOf(other, 'subject-1')).searchParams.get('code'));
    await page.goto(mixed.href);
    await expectRefusal(site, page, 'failed while redeeming the code');
  });

  await test.step('a wrong state, and none', async () => {
    for (const state of ['&state=wrong', '']) {
      await page.goto(`${CALLBACK}?code=${callback.searchParams.get('code')}${state}`);
      await expectRefusal(site, page, 'did not start in this browser');
    }
  });

  await test.step('the right one, and its replay', async () => {
    await page.goto(callback.href);
    await expectLive(page);
    await other.context().addCookies(begun);
    await other.goto(callback.href);
    await expectRefusal(site, other, 'failed while redeeming the code');
  });
});

test('a refusal by the provider, and its absence, are explained', async ({ provide, browse, site, errors }) => {
  errors.allowFailed(CALLBACK, 403);
  errors.allowFailed('/auth/oidc/start', 503);
  const provider = await provide({});
  const page = await browse();
  await signOn(page, 'Refuse');
  await expectRefusal(site, page, 'The provider did not sign you in');

  const gone = await provide({});
  for (const each of [provider, gone]) each.close();
  await page.getByRole('link').click();
  await continueLink(page).click();
  await expectRefusal(site, page, 'failed while asking the provider for its settings');
  await page.getByRole('link').click();
  await signIn(page, 'admin');
  await expectLive(page);
});

test('with passwords off, none is offered or accepted, and open sessions go on', async ({ page, provide, site, browse }) => {
  await provide({ 'subject-1': staff('admin-2', 'admins') }, { rest: '[sign_in]\npasswords = false' });
  const login = { username: 'admin', password: PASSWORD };
  await expect(site.admin.call('auth/login', login)).rejects.toThrow('Passwords are switched off');
  await expect(site.person('operator-1')).rejects.toThrow('Passwords are switched off');
  await openQueue(page);

  const theirs = await browse();
  await theirs.goto('/login');
  await expect(continueLink(theirs)).toBeVisible();
  await expect(field(theirs, 'Password')).toHaveCount(0);
  await signOn(theirs, 'subject-1', '/people');
  await expect(button(theirs, 'Invite')).toBeEnabled();
  await expect(theirs.getByRole('button', { name: /Add person|Reset password/ })).toHaveCount(0);
});

test('a person connects their account, whose passkey then no longer signs in', async ({ provide, browse, site, errors }) => {
  errors.allowFailed('/auth/login', 401);
  errors.allowFailed('/api/console/login', 403);
  await provide({ 'subject-1': staff('another-name', 'audit') });
  const person = await site.person('operator-1');
  const page = await browse(person);
  await Authenticator.on(page);
  await addPasskey(page);

  await button(await openDialog(page, 'Connect single sign-on'), 'Connect').click();
  await button(page, 'subject-1').click();
  await expect(tableRow(page, 'This browser')).toContainText('by single sign-on');
  await expect(page.getByRole('button', { name: /Change password|Connect single/ })).toHaveCount(0);
  expect(await me(site, page)).toMatchObject({ id: person.id, username: 'operator-1', roles: ['operator', 'auditor'] });
  await expect(person.call('auth/me')).rejects.toThrow(': 401');

  await page.goto('about:blank');
  await page.context().clearCookies();
  await page.goto('/login');
  await signIn(page, 'operator-1');
  await expect(page.getByRole('alert')).toHaveText('The username or password is wrong.');
  await button(page, 'Use a passkey').click();
  await expectRefusal(site, page, 'Its passkeys only confirm votes');

  const reset = await site.admin.call('users/reset_password', { user_id: person.id, password: PASSWORD });
  expect(reset.sign_in_methods).toEqual(['password']);
});

test('the last admin cannot connect to an identity that is no admin', async ({ page, provide, site, errors }) => {
  errors.allowFailed(CALLBACK, 409);
  await provide({ 'subject-1': staff('admin') });
  await page.goto('/account');
  await button(await openDialog(page, 'Connect single sign-on'), 'Connect').click();
  await button(page, 'subject-1').click();
  await expect(page.getByRole('main')).toContainText('The last admin cannot be removed');
  expect((await site.admin.call('auth/me')).sign_in_methods).toEqual(['password']);
});

test.describe('before any account exists', () => {
  test.use({ hasAdmin: false });

  test('the first admin comes from the provider', async ({ provide, browse }) => {
    await provide({ 'subject-1': staff('admin-1', 'admins') }, { rest: '[sign_in]\npasswords = false' });
    const page = await browse();
    await signOn(page, 'subject-1', '/');
    await expect(page.getByRole('link', { name: 'Add agent' })).toBeVisible();
  });
});
