// What a person writes must never choose a request or a decision.

import { expect, test } from './support/fixtures.js';
import { openDialog } from './support/forms.js';
import { button, card, comment, expectReady, list, notice, openCard, openQueue, pane, row, scrollOn } from './support/queue.js';

const NO_VOTE = 'No vote was cast.';
const FOLDED = { arguments: { script: 'echo\n'.repeat(200) } };
/** Time enough to open its card on a busy machine. */
const SHORT_LIFE = 8;

/** Every vote on the server, by the summary of its request. */
async function votesOn(site) {
  const { items } = await site.admin.call('requests/list', { limit: 100 });
  const voted = items.filter(({ votes }) => votes.length);
  return Object.fromEntries(voted.map(({ summary, votes }) => [summary, votes.map((vote) => `${vote.decision}: ${vote.comment}`)]));
}

/** Holds back the cards that `page` loads, until the function that it returns is called. */
async function holdCards(page) {
  let release;
  const released = new Promise((resolve) => (release = resolve));
  await page.route('**/api/console/card', (route) => released.then(() => route.fallback()));
  return release;
}

async function choose(page, request) {
  await row(page, request.summary).click();
  await expect(page).toHaveURL(new RegExp(request.id));
  // Under the pointer, the list would hold back new rows.
  await page.mouse.move(0, 0);
}

/** As fast as a quick typist, so that a card which a letter opened would have time to take input. */
const write = (page, text) => page.keyboard.type(text, { delay: 60 });

async function expectNothingCast(page, site, request) {
  await page.keyboard.press('Control+Enter');
  await expect(notice(page)).toHaveText(NO_VOTE);
  await expect(page).toHaveURL(new RegExp(request.id));
  expect(await votesOn(site)).toEqual({});
  expect(page.context().pages(), 'open tabs').toHaveLength(1);
}

test('a comment that outlives its request decides no other', async ({ page, site, agent }) => {
  const [next] = await agent.askEach('Next');
  await openQueue(page);
  const brief = await agent.ask('single', { summary: 'Brief', ttl_seconds: SHORT_LIFE });
  await choose(page, brief);
  await expectReady(page, brief);
  await write(page, 'dWrong ');
  await expect(comment(page)).toHaveValue('Wrong ');
  await expect(pane(page)).toContainText('Expired. The agent would have to ask again.');
  await write(page, 'project, ask first');
  await expect(notice(page)).toContainText('Press Esc');
  await expectNothingCast(page, site, brief);

  await test.step('the shortcuts then work again', async () => {
    await page.keyboard.press('j');
    await expectReady(page, next);
    await write(page, 'dask first');
    await page.keyboard.press('Control+Enter');
    await expect.poll(() => votesOn(site)).toEqual({ Next: ['deny: ask first'] });
  });
});

test('a comment that starts before its card has loaded does not approve it', async ({ page, site, agent }) => {
  const [first, second] = await agent.askEach('First', 'Second');
  await openCard(page, first);
  await expectReady(page, first);
  const release = await holdCards(page);
  await page.keyboard.press('j');
  await expect(page).toHaveURL(new RegExp(second.id));
  await write(page, 'dnot ');
  release();
  await expectReady(page, second);
  await write(page, 'allowed');
  await expectNothingCast(page, site, second);
});

test('a comment after a refused A denies nothing', async ({ page, site, agent }) => {
  await agent.askEach('Before');
  const long = await agent.ask('single', { summary: 'Long', ttl_seconds: 2000, call: FOLDED });
  await openCard(page, long);
  await expectReady(page, long);
  await write(page, 'alooks good to me');
  await expect(pane(page)).toContainText('Show the rest of the arguments');
  await expectNothingCast(page, site, long);

  await test.step('the comment is kept for the approval', async () => {
    await button(card(page), 'Show more').click();
    await scrollOn(page);
    await button(page, 'Approve').click();
    await expect.poll(() => votesOn(site)).toEqual({ Long: ['approve: looks good to me'] });
  });
});

test('what is typed for a dialog that has gone decides nothing, until Esc', async ({ page, site, agent }) => {
  const edited = await agent.ask('single', { summary: 'Edited', accepts_edits: true });
  const [next] = await agent.askEach('Next');
  await openCard(page, edited);
  const dialog = await openDialog(page, 'Edit and approve…');
  await dialog.getByRole('textbox').first().click();
  await agent.call('requests/cancel', { id: edited.id });
  await expect(dialog).toBeHidden();
  await write(page, 'x? just a moment\nand a line more');
  await expect(list(page).getByRole('checkbox')).toHaveCount(0);
  await expect(page.getByRole('dialog')).toBeHidden();
  await expect(page).toHaveURL(new RegExp(edited.id));

  for (const key of ['Escape', 'j']) await page.keyboard.press(key);
  await expectReady(page, next);
  expect(await votesOn(site)).toEqual({});
});

test("a comment's spaces do not press the button that has the focus", async ({ page, site, agent }) => {
  const [request] = await agent.askEach('First');
  await openCard(page, request);
  await expectReady(page, request);
  await button(page, 'Approve').focus();
  await write(page, 'not this one\n');
  await expectNothingCast(page, site, request);
});

const WORDS = ['ask', 'adjust', 'deny', 'just', 'a', 'kind', 'project', 'ok?', 'fix', 'Jack', 'dad', 'and', 'not allowed', 'looks good', 'add\n', 'rerun', 'Right'];
const MISHAPS = ['none', 'others arrive', 'expires', 'is withdrawn', 'loads late', 'is folded'];

/** A call as a hook would list it, so that its card takes R. */
function rememberable(subject, beside) {
  const parts = [{ text: subject, effects: [{ effect: 'run_project_code', remember: subject }] }];
  const call = { arguments: { ...beside.arguments, twokey: { repository: '/shop', parts } } };
  return { session: subject, sources: [{ id: 'twokey-hook/codex', generation: 1 }], call };
}

/** A Lehmer generator. Each call gives a whole number below `limit`. */
const seeded = (seed) => (limit) => (seed = (seed * 48271) % 2147483647) % limit;

// Between them, these seeds see each of the three intents through to a vote.
for (const seed of [3, 20260]) {
  test(`only the intended votes exist after prose among mishaps, with seed ${seed}`, async ({ page, site, agent }) => {
    const random = seeded(seed);
    const words = () => Array.from({ length: 2 + random(3) }, () => WORDS[random(WORDS.length)]).join(' ');
    const shuffled = MISHAPS.map((mishap) => [random(1000), mishap]).sort(([a], [b]) => a - b);
    const [intended, remembered] = [{}, []];
    let lag = 0;
    await page.route('**/api/console/{card,queue}', (route) => setTimeout(() => route.fallback().catch(() => {}), lag));
    await agent.ask('single', { summary: 'Bystander above', ttl_seconds: 600 });
    await agent.ask('single', { summary: 'Bystander below', ttl_seconds: 6000 });
    await openQueue(page);

    for (const [round, [, mishap]] of shuffled.entries()) {
      const intent = ['approve', 'remember', 'deny'][random(mishap === 'is folded' ? 2 : 3)];
      const decision = intent === 'deny' ? 'deny' : 'approve';
      const [start, rest] = [words(), ` ${words()}.`];
      lag = random(300);
      await test.step(`${intent} with ${JSON.stringify(start + rest)}, mishap: ${mishap}`, async () => {
        const ttl_seconds = mishap === 'expires' ? SHORT_LIFE : 1000 + random(1000);
        const subject = `make round-${round}`;
        const request = await agent.ask('single', { summary: `Round ${round}.`, ttl_seconds, ...rememberable(subject, mishap === 'is folded' ? FOLDED : {}) });
        expect(request.rememberable).toHaveLength(1);
        const release = await holdCards(page);
        await choose(page, request);
        if (mishap !== 'loads late') {
          release();
          await expectReady(page, request);
        }
        await write(page, intent[0] + start);

        if (mishap === 'is withdrawn') await agent.call('requests/cancel', { id: request.id });
        if (mishap === 'others arrive') {
          for (const ttl_seconds of [500, 5000]) await agent.ask('single', { summary: `Arrival ${round}.`, ttl_seconds });
          await expect(row(page, `Arrival ${round}.`)).toHaveCount(2);
        }
        release();
        if (['expires', 'is withdrawn'].includes(mishap)) await expect(pane(page)).toContainText('would have to ask again');
        else await expectReady(page, request);

        await write(page, rest);
        await expect(page).toHaveURL(new RegExp(request.id));
        await page.keyboard.press('Control+Enter');
        if (['none', 'others arrive'].includes(mishap)) {
          intended[request.summary] = [`${decision}: ${(start + rest).replaceAll('\n', '')}`];
          if (intent === 'remember') remembered.push(subject);
          await expect(page).not.toHaveURL(new RegExp(request.id));
        } else await expect(notice(page)).toHaveText(NO_VOTE);
        expect(await votesOn(site)).toEqual(intended);
        const { items } = await site.admin.call('remembered/list', { agent_id: agent.id });
        expect(items.map((item) => item.subject).sort()).toEqual(remembered);
      });
    }
    expect(Object.keys(intended)).toHaveLength(2);
    await expect(list(page).getByRole('checkbox')).toHaveCount(0);
  });
}
