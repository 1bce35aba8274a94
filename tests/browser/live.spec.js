import { expect, test } from './support/fixtures.js';
import { button, card, comment, expectLive, linkStatus, notice, openCard, openQueue, pane, row, rows, section, view } from './support/queue.js';

test('the console says when the server is gone, and recovers', async ({ page, server, agent, errors }) => {
  errors.allowFailed('/api/', 'net::ERR_');
  const request = await agent.ask('single');
  await openCard(page, request);
  await comment(page).fill('Typed before the outage');

  await server.kill();
  await expect(linkStatus(page, 'Reconnecting…')).toBeVisible();
  await button(page, 'Approve').click();
  await expect(pane(page).getByRole('alert')).toBeVisible();
  await expect(notice(page)).not.toContainText('Approved');

  await server.start();
  await agent.ask('single', { summary: 'After the restart' });
  await expectLive(page);
  await expect(row(page, 'After the restart')).toBeVisible();
  await button(page, 'Approve').click();
  await expect(pane(page)).toContainText('The agent may now run this call');
  expect((await agent.reread(request)).votes).toMatchObject([{ comment: 'Typed before the outage' }]);
});

// A browser has six connections to a host, which a stream in each tab would use up.
test('ten tabs are all live, also after the first has closed', async ({ page, agent }) => {
  const tabs = [page];
  while (tabs.length < 10) tabs.push(await page.context().newPage());
  for (const tab of tabs) await openQueue(tab);

  const request = await agent.ask('single', { summary: 'Seen by all' });
  for (const tab of tabs) await expect(row(tab, 'Seen by all')).toBeVisible();
  await row(tabs.at(-1), 'Seen by all').click();
  await button(tabs.at(-1), 'Approve').click();
  await expect.poll(() => agent.stateOf(request)).toBe('authorized');

  await tabs.shift().close();
  await agent.ask('single', { summary: 'Seen by the rest' });
  for (const tab of tabs) {
    await expect(tab).toHaveTitle('(1) Queue · Twokey');
    await expectLive(tab);
  }
  await expect(row(tabs[0], 'Seen by the rest')).toBeVisible();
});

test('switching rapidly while requests come and go breaks nothing', async ({ page, site, agent }) => {
  await agent.askEach('First', 'Second', 'Third');
  await openQueue(page);

  let isSwitching = true;
  const churn = async () => {
    for (let count = 0; isSwitching && count < 300; count++) {
      const request = await agent.ask('single', { summary: `Passing ${count}` });
      // Paced by the page, so that it has the time to show each one.
      await page.evaluate(() => new Promise((resolve) => setTimeout(resolve, 50)));
      await site.admin.vote(request, count % 2 ? 'approve' : 'deny');
    }
  };
  // Dispatched clicks do not wait for the page to be still, so loads overtake each other.
  const hop = (link) => link.dispatchEvent('click');
  const switchAround = async () => {
    for (let round = 0; round < 4; round++) {
      for (const name of ['All', 'By hand', 'History', 'Needs me']) await hop(view(page, name));
      for (const name of ['First', 'Third', 'Second']) await hop(row(page, name).getByRole('link'));
      for (const key of 'jkkj') await page.keyboard.press(key);
      for (const name of ['Agents', 'People', 'Queue', 'Agents']) await hop(section(page, name));
      await hop(page.getByRole('link', { name: 'SHOP_BOT', exact: true }));
      await page.goBack();
      await hop(section(page, 'Queue'));
    }
  };
  await Promise.all([churn(), switchAround().finally(() => (isSwitching = false))]);

  await expect(page).toHaveTitle('(3) Queue · Twokey');
  await row(page, 'Second').click();
  await expect(card(page)).toContainText('Second');
  await button(page, 'Approve').click();
  await expect(page).toHaveTitle('(2) Queue · Twokey');
});

test('a bar shows while a page loads, and no longer', async ({ page }) => {
  await openQueue(page);
  const held = new Promise((hold) => page.route('**/api/console/overview', hold));
  await section(page, 'Overview').click();
  await expect(page.getByRole('progressbar')).toBeVisible();

  await (await held).continue();
  await expect(page.getByRole('heading', { name: 'Overview' })).toBeVisible();
  await expect(page.getByRole('progressbar')).toBeHidden();
});

test('a request that arrives while the queue is being fetched shows up', async ({ page, agent }) => {
  await openQueue(page);
  await section(page, 'Agents').click();
  await expect(page.getByRole('link', { name: 'SHOP_BOT' })).toBeVisible();
  await page.route('**/api/console/queue', async (route) => {
    const response = await route.fetch();
    await agent.ask('single', { summary: 'Just too late' });
    await expect(section(page, 'Queue')).toHaveText('Queue 1');
    await route.fulfill({ response });
  }, { times: 1 });
  await section(page, 'Queue').click();
  await expect(rows(page)).toHaveText([/Just too late/]);
});
