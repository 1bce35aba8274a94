import { expect, test } from './support/fixtures.js';
import { field, signIn } from './support/forms.js';
import { expectLinksKept } from './support/links.js';
import { button, card, expectLive, openQueue } from './support/queue.js';

test('signing in returns to the requested page, and signing out ends it', async ({ browse, agent, errors }) => {
  errors.allowFailed('/auth/login', 401);
  const request = await agent.ask('single', { summary: 'Refund order 7' });
  const wanted = `/requests/${request.id}?view=all`;
  const page = await browse();
  await page.goto(wanted);

  for (const username of ['nobody', 'admin']) {
    await Promise.all([page.waitForResponse('**/auth/login'), signIn(page, username, 'not the password')]);
    await expect(page.getByRole('alert')).toHaveText('The username or password is wrong.');
    await expect(field(page, 'Username')).toHaveValue(username);
  }
  await signIn(page, 'admin');
  await expect(page).toHaveURL(wanted);
  await expect(card(page)).toContainText('Refund order 7');
  await expectLive(page);

  errors.allowEndedSignIn();
  await button(page, 'Sign out').click();
  await expect(page.getByRole('heading', { name: 'Sign in' })).toBeVisible();
  await page.goto(wanted);
  await expect(page).toHaveURL(/\/login\?next=/);
});

test("a disabled person's open console goes to sign-in", async ({ browse, site, errors }) => {
  errors.allowEndedSignIn();
  errors.allowFailed('/auth/login', 401);
  const operator = await site.person('operator-1');
  const page = await browse(operator);
  await openQueue(page);

  await site.admin.call('users/disable', { user_id: operator.id });
  await expect(page).toHaveURL(/\/login/);
  await signIn(page, 'operator-1');
  await expect(page.getByRole('alert')).toHaveText('The username or password is wrong.');
});

test("signing in keeps a link's query as it was", async ({ browse, agent }) => {
  const page = await browse();
  await expectLinksKept(page, agent, async (link) => {
    await page.goto(link);
    await signIn(page, 'admin');
  });
});
