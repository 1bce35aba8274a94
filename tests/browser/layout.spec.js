import { expect, test } from './support/fixtures.js';
import { submitAgent } from './support/forms.js';
import { button, card, exactCall, expectReady, openQueue, pane, region, row } from './support/queue.js';

/** The top of each box that `elements` are drawn in: a text has one for each of its lines. */
const lineTops = (elements) => elements.flatMap((element) => [...element.getClientRects()].map(({ top }) => Math.round(top)));

/** The texts of those `elements` that are drawn over the one before them. */
function overlapping(elements) {
  const boxes = elements.map((element) => {
    const range = new Range();
    range.selectNodeContents(element);
    return range.getBoundingClientRect();
  });
  const overlaps = (box, before) => before && box.left < before.right && box.top < before.bottom && box.width && before.width;
  return elements.filter((_, index) => overlaps(boxes[index], boxes[index - 1])).map((element) => element.textContent);
}

test.use({ hasTouch: true, isMobile: true, viewport: { width: 390, height: 844 } });

test("a phone has the queue's tabs on one line, and on its side gives the card its height", async ({ page, site, agent }) => {
  const requests = await agent.askEach(...Array.from({ length: 12 }, (_, number) => `Errand ${number}.`));
  await site.admin.vote(await agent.ask('dual'), 'approve');
  await openQueue(page);
  for (const width of [1440, 360, 390]) {
    await page.setViewportSize({ width, height: 844 });
    const tabs = page.getByRole('navigation', { name: 'Views' }).getByRole('link');
    expect.soft(new Set(await tabs.evaluateAll(lineTops)).size, `lines of tabs at ${width} px`).toBe(1);
    await expect.soft(tabs.last()).toBeInViewport({ ratio: 0.99 });
  }

  await page.setViewportSize({ width: 844, height: 390 });
  await row(page, 'Errand 11.').tap();
  await expectReady(page, requests[11]);
  expect((await card(page).boundingBox()).height).toBeGreaterThan(350);
  for (const part of [exactCall(page), button(page, 'Approve'), button(page, 'Deny')]) await expect(part).toBeInViewport({ ratio: 0.99 });
  await button(page, 'Approve').tap();
  await expect.poll(() => agent.stateOf(requests[11])).toBe('authorized');
  await pane(page).getByRole('link', { name: 'Queue', exact: true }).tap();
  await expect(row(page, 'Errand 0.')).toBeVisible();
});

test("a chart's dates and a command's options stay whole on a phone", async ({ page, site, agent }) => {
  const { url } = await agent.signal('chat');
  await site.admin.vote(await agent.ask('single', { session: 'chat' }), 'deny');
  await page.setViewportSize({ width: 320, height: 844 });
  for (const [path, labels] of [[url, region(page, 'Risk').locator('.trajectory > .bar > *')], ['/overview', page.locator('.ticks > *')]]) {
    await page.goto(path);
    await expect(labels.nth(1)).toBeVisible();
    expect(await labels.evaluateAll(overlapping)).toEqual([]);
  }

  await page.goto('/agents/new');
  await submitAgent(page, { code: 'CRON_BOT', tools: 'exec' });
  const options = page.locator('.copyable .option');
  await expect(options.filter({ hasText: '--' }).first()).toBeVisible();
  for (let width = 320; width < 420; width += 7) {
    await page.setViewportSize({ width, height: 844 });
    expect(await options.evaluateAll(lineTops), `at ${width} px`).toHaveLength(await options.count());
  }
});
