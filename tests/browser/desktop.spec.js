import { expect, test } from './support/fixtures.js';
import { button, expectLive, notice, openQueue, region, section } from './support/queue.js';

/** Headless Chromium has no desktop to show one on, and every page of it has the focus. */
function standInForTheDesktop(permission) {
  Object.assign(window, { shown: [], isInFront: false });
  document.hasFocus = () => window.isInFront;
  window.Notification = class {
    static permission = permission;
    static requestPermission = async () => permission;
    constructor(title, options) {
      window.shown.push(Object.assign(this, { title, ...options }));
    }
  };
}

const shown = (page) => page.evaluate(() => window.shown.map(({ body }) => body));

async function openAccount(page, permission) {
  await page.addInitScript(standInForTheDesktop, permission);
  await openQueue(page);
  await section(page, 'admin').click();
  return region(page, 'Desktop notifications');
}

test('a console in the background tells of what needs this person', async ({ page, site, agent }) => {
  await site.group('sre');
  await site.grant(agent, { tool: 'restart', approvers: { group: 'sre' } });
  const desktop = await openAccount(page, 'granted');
  const askAndSee = async (count) => {
    await agent.ask('single');
    await expect(section(page, 'Queue')).toHaveText(new RegExp(`Queue\\s*${count}`));
  };

  await askAndSee(1);
  await button(desktop, 'Turn on').click();
  await expect(button(desktop, 'Turn off')).toBeVisible();
  await page.evaluate(() => (window.isInFront = true));
  await agent.ask('restart');
  await askAndSee(2);
  expect(await shown(page)).toEqual([]);

  await page.evaluate(() => (window.isInFront = false));
  const request = await agent.ask('dual', { summary: 'Not for a lock screen' });
  await expect.poll(() => shown(page)).toEqual(['SHOP_BOT wants to run dual in test.\n3 requests need you.']);
  await page.evaluate(() => window.shown[0].onclick());
  await expect(page).toHaveURL(`/requests/${request.id}`);
  await expectLive(page);

  await section(page, 'admin').click();
  await button(desktop, 'Turn off').click();
  await askAndSee(4);
  expect(await shown(page)).toEqual([]);
});

test('a browser that refuses notifications is explained', async ({ page }) => {
  const desktop = await openAccount(page, 'denied');
  await button(desktop, 'Turn on').click();
  await expect(notice(page)).toContainText('This browser does not allow notifications here');
  await expect(button(desktop, 'Turn on')).toBeVisible();
});
