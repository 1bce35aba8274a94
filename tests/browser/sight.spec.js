// What will run comes first on a card, and has been on screen before anyone can let it run.

import { expect, test } from './support/fixtures.js';
import { button, card, exactCall, expectReady, fact, notice, openCard, painted, pane, scrollOn } from './support/queue.js';
import { FREE, SOURCED } from './support/site.js';

const SCREENS = {
  'a phone': { viewport: { width: 390, height: 664 }, hasTouch: true, isMobile: true },
  'a small window': { viewport: { width: 1024, height: 500 } },
};

const UNSEEN = 'See all that will run before you';
const numbered = (count) => Object.fromEntries(Array.from({ length: count }, (_, line) => [`step${100 + line}`, `do ${100 + line}`]));
/** Taller than either screen, and still without "Show more". */
const TALL = numbered(29);
const lastLine = (page) => exactCall(page).getByRole('definition').filter({ hasText: 'do 1' }).last();
const extras = (page) => page.getByRole('button', { name: /^(Edit and approve|Allow for this session)/ });

/** The values that are now wholly inside the card's frame. */
const inSight = (page) =>
  card(page).evaluate((article) => {
    const frame = article.getBoundingClientRect();
    const isInside = ({ top, bottom }) => top >= frame.top - 1 && bottom <= Math.min(frame.bottom, innerHeight) + 1;
    return [...article.querySelectorAll('dd')].filter((value) => isInside(value.getBoundingClientRect())).map((value) => value.textContent);
  });

/** Scrolls on while `action` waits, and expects each of `values` to have come into sight. */
async function expectLedThrough(page, action, values) {
  const seen = new Set();
  const look = async () => (await inSight(page)).forEach((value) => seen.add(value));
  await scrollOn(page, async () => {
    await expect(action).toBeDisabled();
    await look();
  });
  await look();
  expect(values.filter((value) => !seen.has(`"${value}"`)), 'values that were never in sight').toEqual([]);
  await expect(action).toBeEnabled();
}

for (const [screen, options] of Object.entries(SCREENS)) {
  test.describe(screen, () => {
    test.use(options);

    test('a short call is in sight at once, whatever else the agent says', async ({ page, agent }) => {
      const call = { mutation_verb: 'POST', egress_target: 'pay.example.com', secret_scope: 'payments:write' };
      const request = await agent.ask('single', { ...SOURCED, summary: 'All is well. '.repeat(22).trim(), call });
      await openCard(page, request);
      await expect(button(page, 'Approve')).toBeEnabled();
      await expect(fact(exactCall(page), 'cents')).toBeInViewport({ ratio: 1 });
      await expect(pane(page)).not.toContainText(UNSEEN);
    });

    test('approving, editing and allowing wait for the end of a tall call, on each card anew', async ({ page, agent }) => {
      const ask = (summary) => agent.ask('single', { ...SOURCED, summary, accepts_edits: true, call: { arguments: { ...TALL, summary } } });
      const [first, second] = [await ask('First'), await ask('Second')];
      await openCard(page, first);
      for (const request of [first, second]) {
        await expectReady(page, request);
        await expect(pane(page)).toContainText(`${UNSEEN} approve.`);
        await expect(lastLine(page)).not.toBeInViewport();
        await expect(extras(page)).toHaveCount(0);
        for (const key of ['a', 'Control+Enter']) await page.keyboard.press(key);
        await expect(notice(page)).toHaveText('No vote was cast.');
        expect((await agent.reread(request)).votes).toEqual([]);

        await expectLedThrough(page, button(page, 'Approve'), Object.values(TALL));
        await expect(extras(page)).toHaveCount(2);
        // Having been seen is enough.
        await card(page).evaluate((article) => article.scrollTo(0, 0));
        await painted(page);
        for (const key of ['a', 'Control+Enter']) await page.keyboard.press(key);
        await expect.poll(() => agent.stateOf(request)).toBe('authorized');
      }
    });

    test('an A that comes before the card has settled does not get past the wait', async ({ page, agent }) => {
      const [short] = await agent.askEach('Short');
      const tall = await agent.ask('single', { summary: 'Tall', ttl_seconds: 2000, call: { arguments: TALL } });
      await openCard(page, short);
      await expectReady(page, short);
      await page.keyboard.press('j');
      await lastLine(page).waitFor();
      await page.keyboard.press('a');
      await expect(pane(page)).toContainText(UNSEEN);
      await page.keyboard.press('Control+Enter');
      await expect(notice(page)).toHaveText('No vote was cast.');
      expect((await agent.reread(tall)).votes).toEqual([]);

      await button(page, 'Deny').click();
      await expect.poll(() => agent.stateOf(tall)).toBe('denied');
    });

    test('what Show more unfolds must come into sight too', async ({ page, agent }) => {
      const request = await agent.ask('single', { summary: 'Long', call: { arguments: numbered(90) } });
      await openCard(page, request);
      await expectReady(page, request);
      await card(page).evaluate((article) => article.scrollTo(0, article.scrollHeight));
      await painted(page);
      await expect(pane(page)).toContainText('Show the rest of the arguments');
      await button(card(page), 'Show more').click();
      await expectLedThrough(page, button(page, 'Approve'), Object.values(numbered(90)).slice(30));
    });

    test('a warning about the call counts as part of it', async ({ page, agent }) => {
      const call = { arguments: { ...numbered(27), url: 'https://other.example.org/x' }, egress_target: 'pay.example.com' };
      await openCard(page, await agent.ask('single', { call }));
      await scrollOn(page);
      await expect(card(page).getByText('which is not the egress target')).toBeInViewport({ ratio: 0.8 });
    });

    test('confirming a batch waits for each of its calls', async ({ page, site, agent }) => {
      await site.grant(agent, { tool: 'free', ...FREE });
      const notes = Array.from({ length: 8 }, (_, place) => `call ${place}`);
      const batch = await agent.askRiskyBatch('chat', notes.map((note) => ({ call: { tool: 'free', arguments: { note } } })));
      await openCard(page, batch.requests[0]);
      await expect(button(page, 'Decline all')).toBeEnabled();
      await expect(fact(exactCall(page), 'note').first()).toBeInViewport({ ratio: 1 });

      // A jump to the last call passes over the others.
      await exactCall(page).last().evaluate((call) => call.scrollIntoView({ block: 'center' }));
      await painted(page);
      await expectLedThrough(page, button(page, 'Confirm batch'), notes.slice(3));
      await button(page, 'Confirm batch').click();
      await expect(notice(page)).toContainText('8 may run');
    });

    test('claiming waits too', async ({ page, site, agent }) => {
      const other = await site.person('operator-2');
      const request = await agent.ask('manual', { call: { arguments: TALL } });
      for (const person of [other, site.admin]) await person.vote(request, 'approve');
      await openCard(page, request);
      await expect(pane(page)).toContainText(`${UNSEEN} claim it.`);
      await expectLedThrough(page, button(page, 'Claim to carry out'), Object.values(TALL));
      await button(page, 'Claim to carry out').click();
      await expect.poll(() => agent.stateOf(request)).toBe('consumed');
    });
  });
}
