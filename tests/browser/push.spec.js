import { expect, PASSWORD, test as plain } from './support/fixtures.js';
import { confirm, signIn } from './support/forms.js';
import { pushService, workerBehind } from './support/push.js';
import { button, expectLive, expectReady, openQueue, region, section, tableRow } from './support/queue.js';
import { FREE, Site } from './support/site.js';

const test = plain.extend({ pushService });

const panel = (page) => region(page, 'Push notifications');
const OFF = 'Push is off on all your devices.';
const pathOf = (request) => `/requests/${request.id}`;

async function turnOn(page) {
  await page.context().grantPermissions(['notifications']);
  await button(panel(page), 'Turn on for this device').click();
  await expect(tableRow(panel(page), 'This device')).toBeVisible();
}

test('the console can be installed, also from its sign-in page', async ({ browse }) => {
  const page = await browse();
  await page.goto('/login');
  const session = await page.context().newCDPSession(page);
  const { errors, data } = await session.send('Page.getAppManifest');
  expect(errors).toEqual([]);
  const { icons, ...manifest } = JSON.parse(data);
  expect(manifest).toMatchObject({ name: 'Twokey', display: 'standalone', start_url: '/' });
  const sizeOf = async (src) => {
    const image = Object.assign(new Image(), { src });
    await image.decode();
    return `${image.width}x${image.height}`;
  };
  for (const { src, sizes } of icons) expect(await page.evaluate(sizeOf, src)).toBe(sizes);
  // Each test's browser is a private one, in which nothing is installed.
  const { installabilityErrors } = await session.send('Page.getInstallabilityErrors');
  expect(installabilityErrors.filter(({ errorId }) => errorId !== 'in-incognito')).toEqual([]);
});

test('with the console closed, a push shows a notification whose tap leads to the card', async ({ page, site, agent, pushService }) => {
  const browser = await pushService.serve(page);
  await page.goto('/account');

  await test.step('it takes permission', async () => {
    await page.context().grantPermissions([]);
    await button(panel(page), 'Turn on for this device').click();
    await expect(panel(page).getByRole('alert')).toContainText('does not allow notifications');
    await expect(panel(page)).toContainText(OFF);
    await turnOn(page);
    await expect(panel(page).getByRole('alert')).toBeHidden();
  });

  const worker = await workerBehind(page, site.origin);
  await page.goto('about:blank');
  const call = { arguments: { customer: 'C-88213' }, egress_target: 'pay.example.com' };
  const first = await agent.ask('single', { summary: 'Refund order 7', session: 'chat-7', call });
  const title = 'Twokey needs your approval';

  await test.step('it is signed, and holds nothing that the agent wrote', async () => {
    const push = await browser.device.toldOf(first);
    expect(JSON.parse(push.text)).toEqual({ title, body: 'SHOP_BOT wants to run single in test.', path: pathOf(first) });
    expect(push.vapid).toMatchObject({ aud: pushService.origin, key: browser.device.serverKey, sub: expect.stringMatching(/^(https|mailto):/) });
    expect(push.vapid.exp * 1000).toBeGreaterThan(Date.now());
    expect(push.headers).toMatchObject({ 'content-encoding': 'aes128gcm', urgency: 'high' });
    expect(Number(push.headers.ttl), 'no longer than the request waits').toBeLessThanOrEqual(300);
    await worker.deliver(push);
    await expect.poll(worker.notifications).toEqual([{ title, body: 'SHOP_BOT wants to run single in test.' }]);
  });

  const second = await agent.ask('dual', { summary: 'Pay out' });
  await test.step('the next takes its place, and a tap opens that card', async () => {
    await worker.deliver(await browser.device.toldOf(second));
    await expect.poll(worker.notifications).toEqual([{ title, body: 'SHOP_BOT wants to run dual in test.\n2 things need you.' }]);
    const asked = await worker.tap();
    expect(asked).toEqual([{ open: site.origin + pathOf(second) }]);
    await expect.poll(worker.notifications).toEqual([]);
    await page.goto(asked[0].open);
    await expectReady(page, second);
  });

  await test.step('a card that is open already is brought forward', async () => {
    await worker.deliver(browser.device.pushes.at(-1));
    await expect.poll(worker.notifications).toHaveLength(1);
    expect(await worker.tap()).toEqual([{ focus: page.url() }]);
  });

  await test.step('turned off and on again, it has a new subscription', async () => {
    const old = browser.device;
    await section(page, 'admin').click();
    await expect(panel(page).locator('[data-label="Last told"]').getByRole('time')).toBeVisible();
    await confirm(panel(page), 'Turn off');
    await expect(panel(page)).toContainText(OFF);
    expect(browser.device).toBeNull();
    await turnOn(page);
    const third = await agent.ask('single');
    await browser.device.toldOf(third);
    expect([old.paths, browser.device.paths]).toEqual([[first, second].map(pathOf), [pathOf(third)]]);
  });
});

test('only those are told whom a request or a proposal needs', async ({ site, agent, pushService }) => {
  const people = { admin: site.admin };
  for (const [name, role] of [['oncall', 'operator'], ['other', 'operator'], ['auditor', 'auditor'], ['member', 'member']]) {
    people[name] = await site.person(`${name}-1`, [role]);
  }
  await site.group('sre', 'oncall-1');
  await site.grant(agent, { tool: 'restart', approvers: { group: 'sre' } });
  await site.grant(agent, { tool: 'free', ...FREE });
  people.secondAdmin = await site.person('admin-2', ['admin']);
  const devices = {};
  for (const [name, person] of Object.entries(people)) devices[name] = await pushService.deviceOf(person);
  const allTold = (subject, ...names) => Promise.all(names.map((name) => devices[name].toldOf(subject)));

  for (const tool of ['free', 'ungranted']) await agent.ask(tool);
  const forGroup = await agent.ask('restart');
  await allTold(forGroup, 'oncall');
  const proposal = await site.proposeFreeing(agent, 'args.cents == 88213');
  const [{ text }] = await allTold(proposal, 'secondAdmin');
  expect(JSON.parse(text)).toMatchObject({ body: 'admin proposes a change of policy.', path: `/proposals/${proposal.id}` });
  const dual = await agent.ask('dual', { on_behalf_of: 'oncall-1' });
  await allTold(dual, 'admin', 'other');
  await people.other.vote(dual, 'approve');
  await expect.poll(() => devices.admin.paths, 'told again, for the second approval').toHaveLength(2);
  const last = await agent.ask('single');
  await allTold(last, 'admin', 'oncall', 'other');

  expect(Object.fromEntries(Object.entries(devices).map(([name, { paths }]) => [name, paths]))).toEqual({
    admin: [dual, dual, last].map(pathOf),
    oncall: [forGroup, last].map(pathOf),
    other: [dual, last].map(pathOf),
    auditor: [],
    member: [],
    secondAdmin: [`/proposals/${proposal.id}`],
  });
});

test('a failed push is tried again, also after a restart, and a device that is gone is dropped', async ({ browse, server, site, agent, pushService }) => {
  const [failing, gone] = [await pushService.deviceOf(site.admin), await pushService.deviceOf((await Site.at(site.origin)).admin)];
  [failing.status, gone.status] = [500, 410];
  const listed = async () => (await site.admin.call('/api/console/push_devices')).devices;
  const [kept, decided] = await agent.askEach('Kept', 'Decided meanwhile');
  await expect.poll(listed).toMatchObject([{ error: expect.stringContaining('500'), last_sent_at: null }]);
  const page = await browse(site.admin);
  await page.goto('/account');
  await expect(panel(page).getByRole('rowheader')).toHaveText([/The last push failed.*500/]);
  await page.goto('about:blank');

  await site.admin.vote(decided, 'deny');
  await server.kill();
  failing.status = 201;
  await server.start();
  await failing.toldOf(kept);
  await expect.poll(listed).toMatchObject([{ error: null }]);
  expect([failing.paths, gone.posts.length]).toEqual([[pathOf(kept)], 1]);
  const signers = failing.posts.map(({ headers }) => headers.authorization.split('k=')[1]);
  expect(new Set(signers).size, 'keys that have signed').toBe(1);
});

test('a device hears nothing once its person has signed out, is disabled, or has been replaced there', async ({ browse, server, site, agent, pushService, errors }) => {
  errors.allowEndedSignIn();
  const [operator, disabled] = [await site.person('operator-1'), await site.person('operator-2')];
  await site.person('auditor-1', ['auditor']);
  const page = await browse(operator);
  const browser = await pushService.serve(page);
  const silent = { disabled: await pushService.deviceOf(disabled) };
  await site.admin.call('users/disable', { user_id: disabled.id });
  const letSignInRunOut = async () => {
    await page.goto('about:blank');
    const disconnect = await server.sql(`UPDATE sign_ins SET active_at = 0 WHERE user_id = '${operator.id}'`);
    await disconnect();
  };
  const signInAnew = async (username) => {
    await page.goto('/account');
    const kept = page.waitForResponse('**/keep_push_device');
    await signIn(page, username);
    await kept;
  };
  const witness = await pushService.deviceOf(site.admin);
  await page.goto('/account');
  await turnOn(page);

  await test.step('it outlasts a sign-in that runs out, and ends with the next one', async () => {
    await letSignInRunOut();
    await browser.device.toldOf(await agent.ask('single'));
    await signInAnew('operator-1');
    await expect(tableRow(panel(page), 'This device')).toBeVisible();
    silent.signedOut = Object.assign(browser.device, { posts: [] });
    await button(page, 'Sign out').click();
    await signIn(page, 'operator-1');
    await section(page, 'operator-1').click();
    await expect(panel(page)).toContainText(OFF);
  });

  await test.step('another person signs in', async () => {
    await turnOn(page);
    silent.replaced = browser.device;
    await letSignInRunOut();
    await signInAnew('auditor-1');
    await expect(panel(page)).toContainText(OFF);
  });

  // By the second push, the first would have reached the others too.
  for (const tool of ['single', 'dual']) await witness.toldOf(await agent.ask(tool));
  for (const [name, { posts }] of Object.entries(silent)) expect(posts, name).toEqual([]);
});

test('changing the password keeps push on in that browser, and ends it in the others', async ({ page, site, agent, pushService, errors }) => {
  errors.allowEndedSignIn();
  const elsewhere = await pushService.deviceOf((await Site.at(site.origin)).admin);
  const browser = await pushService.serve(page);
  await openQueue(page);
  await section(page, 'admin').click();
  await turnOn(page);
  const fresh = 'another long phrase';
  await confirm(page, 'Change password', 'Change', { 'Current password': PASSWORD, 'New password': fresh, 'Repeat it': fresh });
  await expect(panel(page).getByRole('rowheader')).toHaveText([/This device/]);
  await section(page, 'Queue').click();
  await expectLive(page);
  await browser.device.toldOf(await agent.ask('single'));
  expect(elsewhere.posts).toEqual([]);
});

test('a subscription that cannot be used is refused when it is saved, without a connection', async ({ server, site, agent, pushService }) => {
  const { endpoint, keys } = pushService.device().subscription;
  const add = (caller, change) => caller.call('/api/console/add_push_device', { endpoint, keys, ...change });
  for (const [change, name] of [
    [{ endpoint: '' }, 'endpoint'],
    [{ endpoint: 'not a URL' }, 'endpoint'],
    [{ endpoint: endpoint.replace('http', 'ftp') }, 'endpoint'],
    [{ keys: { ...keys, p256dh: keys.auth } }, 'keys.p256dh'],
    [{ keys: { ...keys, auth: keys.p256dh } }, 'keys.auth'],
  ]) {
    await expect(add(site.admin, change), JSON.stringify(change)).rejects.toThrow(new RegExp(`: 400 .*"field":"${name}"`));
  }
  await expect(add(agent)).rejects.toThrow(/: 40[13]/);

  await test.step("a console that others can open does not push to the server's own machine", async () => {
    await server.kill();
    await server.start(null, { TWOKEY_PUBLIC_URL: 'http://twokey.example' });
    const { admin } = await Site.at(site.origin);
    await expect(add(admin)).rejects.toThrow('a push service on the internet');
    expect((await admin.call('/api/console/push_devices')).devices).toEqual([]);
  });
  expect(pushService.connections).toBe(0);
});
