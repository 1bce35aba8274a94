// An operator's day, where it crosses from one part of the product to another.

import { events, link, openAudit } from './support/audit.js';
import { expect, test as plain } from './support/fixtures.js';
import { field, signIn } from './support/forms.js';
import { button, card, exactCall, expectReady, openQueue, region, row, rows } from './support/queue.js';
import { standIns } from './support/stand-ins.js';

const test = plain.extend(standIns);

test('a queue longer than the screen is cleared by keyboard, with the next row in sight', async ({ page, agent }) => {
  const requests = [];
  for (let place = 0; place < 10; place++) {
    requests.push(await agent.ask(place % 2 ? 'dual' : 'single', { summary: `Errand ${place}`, ttl_seconds: 1000 + 60 * place }));
  }
  await openQueue(page);
  await expect(rows(page).last()).not.toBeInViewport();
  await page.keyboard.press('j');
  for (const [place, request] of requests.entries()) {
    await expectReady(page, request);
    if (place < 9) await expect(row(page, `Errand ${place + 1}`)).toBeInViewport();
    await page.keyboard.press(place % 5 ? 'a' : 'd');
    await page.keyboard.press('Control+Enter');
  }
  await expect(link(page, 'Needs me 0')).toBeVisible();
  await expect(link(page, 'Second approval 4')).toBeVisible();
});

test.describe('on a phone', () => {
  test.use({ viewport: { width: 390, height: 844 }, hasTouch: true, isMobile: true });

  test("a notification's link leads through sign-in to the second approval", async ({ browse, site, agent, receiver }) => {
    const destination = { webhook: { url: receiver.origin } };
    await site.admin.call('channels/create', { name: 'on-call', destination, topics: ['needs_second_approval'] });
    await site.person('operator-2');
    const request = await agent.ask('dual', { summary: 'Refund order 7' });
    await site.admin.vote(request, 'approve');
    await expect.poll(receiver.messages).not.toEqual([]);

    const page = await browse();
    await page.goto(JSON.parse((await receiver.messages())[0].body).data.url);
    await signIn(page, 'operator-2');
    await expectReady(page, request);
    for (const part of [exactCall(page), button(page, 'Give second approval')]) await expect(part).toBeInViewport({ ratio: 0.99 });
    await button(page, 'Give second approval').tap();
    await expect(card(page)).toContainText('Approvals: 2 of 2');
    expect(await agent.consume(request)).toBe('granted');
  });
});

test('a denial is found in the log, and still names a rule that has since been removed', async ({ page, site, agent }) => {
  const rule = await site.admin.call('rules/create', { name: 'no-large-refunds', when: 'args.cents > 1000', effect: 'deny' });
  await agent.ask('single', { summary: 'Large refund', call: { arguments: { cents: 5000 } } });
  await agent.ask('single', { summary: 'Small refund' });
  await site.admin.call('rules/revoke', { rule_id: rule.id });

  await openAudit(page);
  await field(page, 'State').selectOption({ label: 'Denied' });
  await button(page, 'Filter').click();
  await expect(events(page)).toHaveText([/Large refund/]);
  await events(page).getByRole('link').click();
  const grounds = /Rule “no-large-refunds” denies this call.*args\.cents > 1000/;
  await expect(region(page, 'The state then')).toContainText(grounds);
  await link(page, 'Open the request').click();
  await expect(region(page, 'What policy said')).toContainText(grounds);
});
