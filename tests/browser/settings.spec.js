import { createHmac } from 'node:crypto';
import { expect, test as plain } from './support/fixtures.js';
import { accept, checkbox, confirm, expectMistake, field, fill, openDialog, shownOnce } from './support/forms.js';
import { button, fact, openQueue, region, section, tableRow } from './support/queue.js';
import { standIns } from './support/stand-ins.js';

const test = plain.extend(standIns);

const channel = (page, name = 'on-call') => page.getByRole('article', { name });
const addWebhook = (site, url) =>
  site.admin.call('channels/create', { name: 'on-call', destination: { webhook: { url } }, topics: ['needs_approval'] });

function isSignedWith(secret, { headers, body }) {
  const hmac = createHmac('sha256', Buffer.from(secret.replace('whsec_', ''), 'base64'));
  const signature = hmac.update(`${headers['webhook-id']}.${headers['webhook-timestamp']}.${body}`).digest('base64');
  return headers['webhook-signature'] === `v1,${signature}`;
}

test('a webhook is added, shows its secret once, and gets a test and a request', async ({ page, agent, receiver, errors }) => {
  errors.allowFailed('/channels/create', 400);
  await openQueue(page);
  await section(page, 'Settings').click();
  await expect(region(page, 'Notifications')).toContainText('No channels.');
  const dialog = await openDialog(page, 'Add channel');
  await fill(dialog, { Name: 'on-call', URL: 'not a URL' });
  await button(dialog, 'Save').click();
  await expectMistake(field(dialog, 'URL'), /must be a URL/);
  await field(dialog, 'URL').fill(`${receiver.origin}/private-path`);
  await accept(dialog, 'Save');
  const secret = await shownOnce(page, 'signing secret');
  await expect(page.locator(':focus')).toContainText('Copy the signing secret now');
  await expect(fact(channel(page), 'Goes to')).toHaveText(receiver.origin);

  await button(channel(page), 'Send a test').click();
  await expect(channel(page).getByRole('status')).toContainText('The test message was delivered.');
  await expect(channel(page).getByRole('status')).toContainText('will not open on a phone');
  await channel(page).getByText('Delivery history').click();
  await expect(tableRow(channel(page), 'Test')).toContainText('Delivered');

  const request = await agent.ask('single', { summary: 'Refund order 7' });
  await expect(tableRow(channel(page), 'Needs approval')).toContainText('Delivered');
  const messages = await receiver.messages();
  expect(messages.map((message) => isSignedWith(secret, message))).toEqual([true, true]);
  expect(messages[1].body).toContain(request.url);

  const html = await (await page.reload()).text();
  await expect(channel(page)).toBeVisible();
  for (const hidden of [secret, 'private-path']) expect(html).not.toContain(hidden);
});

test('a channel is edited, switched off and deleted', async ({ page, site, agent, receiver }) => {
  const { secret } = await addWebhook(site, `${receiver.origin}/first`);
  const sendTest = async () => {
    await button(channel(page), 'Send a test').click();
    await expect(channel(page).getByRole('status')).toContainText('delivered');
    return (await receiver.messages()).at(-1);
  };
  await page.goto('/settings');

  await test.step('its route changes, and its destination stays', async () => {
    const dialog = await openDialog(channel(page), 'Edit');
    await expect(field(dialog, 'URL')).toHaveCount(0);
    await checkbox(dialog, 'Decided').check();
    await dialog.getByText('Only some requests').click();
    for (const label of ['High', 'SHOP_BOT']) await checkbox(dialog, label).check();
    await accept(dialog, 'Save');
    await expect(fact(channel(page), 'Sends on')).toHaveText('Needs approval, Decided');
    await expect(fact(channel(page), 'For')).toHaveText('SHOP_BOT · high risk');
    expect(isSignedWith(secret, await sendTest())).toBe(true);
    await agent.ask('single');
    const { id } = await agent.ask('dual');
    await expect.poll(async () => (await receiver.messages()).slice(1).map(({ body }) => body)).toEqual([expect.stringContaining(id)]);
  });

  const sendTo = async (path) => {
    const dialog = await openDialog(channel(page), 'Edit');
    await checkbox(dialog, 'Replace the destination').check();
    await field(dialog, 'URL').fill(`${receiver.origin}${path}`);
    await accept(dialog, 'Save');
  };

  await test.step('a new URL keeps the secret', async () => {
    await sendTo('/second');
    const message = await sendTest();
    expect([message.path, isSignedWith(secret, message)]).toEqual(['/second', true]);
  });

  await test.step('the same URL again gets a new secret', async () => {
    await sendTo('/second');
    const [newSecret, message] = [await shownOnce(page, 'signing secret'), await sendTest()];
    expect([isSignedWith(newSecret, message), isSignedWith(secret, message)]).toEqual([true, false]);
  });

  await confirm(channel(page), 'Switch off');
  await expect(channel(page).getByRole('heading')).toContainText('Off');
  await confirm(channel(page), 'Delete');
  await expect(region(page, 'Notifications')).toContainText('No channels.');
});

test('a failing receiver shows in the test, on the channel and in its history', async ({ page, site, agent, receiver }) => {
  await receiver.answerWith(503);
  await addWebhook(site, receiver.origin);
  await page.goto('/settings');
  await button(channel(page), 'Send a test').click();
  await expect(channel(page).getByRole('status')).toContainText(/The test failed.*503/);

  await agent.ask('single');
  await channel(page).getByText('Delivery history').click();
  await expect(channel(page)).toContainText('Messages are held up');
  await expect(tableRow(channel(page), 'Needs approval')).toContainText(/Waiting.*Next try at.*503/);
  await agent.ask('dual');
  await expect(channel(page)).toContainText(/The next try is at .* Waiting behind it: 1 notice/, { timeout: 45_000 });
  await receiver.answerWith(204);
  await expect(tableRow(channel(page), 'Needs approval')).toContainText(['Delivered', 'Delivered'], { timeout: 90_000 });
  await expect(channel(page)).not.toContainText(/Messages are held up|The test failed/);
});

test('a channel that was given up on says so, until it is switched on again', async ({ page, site, agent, receiver }) => {
  await addWebhook(site, receiver.origin);
  await page.goto('/settings');
  await button(channel(page), 'Send a test').click();
  await expect(channel(page)).toContainText('The test message was delivered.');
  await receiver.answerWith(410);
  await agent.ask('single');
  await expect(channel(page)).toContainText(/Twokey gave up on this channel.*410/);
  await expect(channel(page)).not.toContainText('The test message was delivered.');

  await receiver.answerWith(204);
  await confirm(channel(page), 'Switch on');
  await button(channel(page), 'Send a test').click();
  await expect(channel(page)).toContainText('The test message was delivered.');
  await expect(channel(page)).not.toContainText('gave up');
});

test('each kind of channel has its own fields', async ({ page, site, receiver, errors }) => {
  errors.allowFailed('/channels/create', 400);
  const start = async (kind, values) => {
    const dialog = await openDialog(page, 'Add channel');
    await field(dialog, 'Kind').selectOption({ label: kind });
    await fill(dialog, { Name: kind, ...values });
    return dialog;
  };
  await page.goto('/settings');
  await accept(await start('Slack', { 'Incoming webhook URL': `${receiver.origin}/slack` }), 'Save');
  await accept(await start('ntfy', { Server: receiver.origin, Topic: 'approvals', 'Access token': 'tk_test' }), 'Save');
  for (const name of ['Slack', 'ntfy']) {
    await button(channel(page, name), 'Send a test').click();
    await expect(channel(page, name).getByRole('status')).toContainText('delivered');
  }
  expect(await receiver.messages()).toMatchObject([{ path: '/slack' }, { headers: { authorization: 'Bearer tk_test' } }]);

  const mail = { 'SMTP server': '127.0.0.1', Port: new URL(receiver.origin).port, From: 'twokey@example.com', To: 'nobody' };
  const dialog = await start('Email', mail);
  await button(dialog, 'Save').click();
  await expectMistake(field(dialog, 'To'), /name@example.com/);
  await field(dialog, 'To').fill('a@example.com, b@example.com');
  await accept(dialog, 'Save');
  await expect(fact(channel(page, 'Email'), 'Goes to')).toHaveText('a@example.com, b@example.com through 127.0.0.1');
  expect((await site.admin.call('channels/list')).items.map(({ kind }) => kind)).toEqual(['slack', 'ntfy', 'email']);
});

test('only admins reach Settings', async ({ browse, site, receiver }) => {
  await addWebhook(site, receiver.origin);
  const page = await browse(await site.person('operator-1'));
  await page.goto('/settings');
  await expect(page.getByRole('main')).toContainText('admin');
  await expect(section(page, 'Settings')).toHaveCount(0);
  expect(await page.content()).not.toContain(receiver.origin);
});

test("what was typed for one kind of channel does not reach another's fields", async ({ page }) => {
  await page.goto('/settings');
  const dialog = await openDialog(page, 'Add channel');
  await fill(dialog, { Name: 'on-call', URL: 'https://example.com/private', 'Signing secret': 'for the webhook' });

  await field(dialog, 'Kind').selectOption('ntfy');
  await expect(field(dialog, 'Server')).toHaveValue('https://ntfy.sh');
  await expect(field(dialog, 'Access token')).toHaveValue('');
  await field(dialog, 'Access token').fill('for ntfy');

  await field(dialog, 'Kind').selectOption('email');
  await expect(field(dialog, 'To')).toHaveValue('');
  await expect(field(dialog, 'Name')).toHaveValue('on-call');
});
