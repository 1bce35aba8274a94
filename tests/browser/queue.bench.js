// How the queue page takes keys and scrolls with 5,000 requests pending. It measures, and judges nothing.

import { expect, test } from './support/fixtures.js';
import { openQueue } from './support/queue.js';

const PENDING = 5000;
const PER_AGENT = 500;

/** Milliseconds from each of many key presses until its row is selected and painted. */
function keyTimes(page) {
  return page.evaluate(async () => {
    const frame = () => new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve)));
    const selected = () => document.querySelector('.row.selected');
    const times = [];
    for (let press = 0; press < 40; press++) {
      const [before, started] = [selected(), performance.now()];
      document.body.dispatchEvent(new KeyboardEvent('keydown', { key: 'j', bubbles: true }));
      do await frame();
      while (selected() === before);
      times.push(performance.now() - started);
      await new Promise((resolve) => setTimeout(resolve, 130));
    }
    return times;
  });
}

/** Milliseconds between frames while the list scrolls. */
function frameTimes(page) {
  return page.evaluate(async () => {
    const [list, times] = [document.querySelector('.rows'), []];
    let last = await new Promise(requestAnimationFrame);
    for (let frame = 0; frame < 240; frame++) {
      list.scrollTop += 25;
      const now = await new Promise(requestAnimationFrame);
      times.push(now - last);
      last = now;
    }
    return times;
  });
}

function summary(times) {
  const at = (share) => times.toSorted((a, b) => a - b)[Math.floor(times.length * share)].toFixed(0);
  return `median ${at(0.5)} ms, 95% under ${at(0.95)} ms`;
}

test('the queue with 5,000 pending', async ({ page, site }) => {
  test.setTimeout(600_000);
  const fill = async (_, number) => {
    const agent = await site.agent(`BOT_${number}`);
    for (let made = 0; made < PER_AGENT; made++) await agent.ask('single', { ttl_seconds: 3600 });
  };
  await Promise.all(Array.from({ length: PENDING / PER_AGENT }, fill));
  await openQueue(page);
  const listed = () => page.locator('.rows ul').evaluate((list) => Math.round(list.offsetHeight / list.firstElementChild.offsetHeight));
  for (const wanted of [100, PENDING]) {
    for (let shown = await listed(); shown < wanted; shown = await listed()) {
      await page.locator('button.more').dispatchEvent('click');
      await expect.poll(listed, { timeout: 60_000 }).toBeGreaterThan(shown);
    }
    console.log(`${wanted} rows listed. Key to next row: ${summary(await keyTimes(page))}. Frames in a scroll: ${summary(await frameTimes(page))}`);
  }
});
