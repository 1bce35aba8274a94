import { link } from './support/audit.js';
import { expect, test } from './support/fixtures.js';
import { confirm } from './support/forms.js';
import { button, card, comment, notice, openCard, openQueue, section } from './support/queue.js';

const SECRET = 'hunter2-pasted-by-mistake';
/** A page looks for trouble every 15 seconds. */
const REFRESHED = { timeout: 45_000 };
const banner = (page) => page.getByRole('alert').filter({ hasText: "Erased text may still be in the database's journal" });
const erase = (scope) => confirm(scope, 'Erase content', 'Erase for good', { Reason: 'A pasted password' });
const member = (page, name) => card(page).getByRole('heading', { name }).locator('../..');
/** Under this name it is not masked, so a page shows it until it is erased. */
const leaky = { call: { tool: 'single', arguments: { note: SECRET } } };

test('a banner stays on every page while a reader keeps erased text in the journal', async ({ page, browse, server, site, agent }) => {
  const operator = await browse(await site.person('operator-1'));
  await openQueue(operator);
  for (const round of ['first', 'second']) {
    await test.step(`the ${round} time`, async () => {
      await openCard(page, await agent.ask('single', leaky));
      const endReading = await server.sql('BEGIN; SELECT count(*) FROM contents');
      await erase(card(page));
      await expect(card(page)).toContainText('content was erased');
      await expect(banner(page)).toContainText('Cause: a backup or another program is reading the database.');
      await expect(banner(operator)).toBeVisible(REFRESHED);
      await expect(banner(operator)).not.toContainText('Cause');
      expect(server.filesWith(SECRET)).not.toEqual([]);
      expect((await agent.ask('single')).state).toBe('pending_approval');
      await section(page, 'Agents').click();
      await page.reload();
      await expect(banner(page)).toBeVisible();
      await expect(page.getByRole('link', { name: 'Add agent' })).toBeVisible();

      await endReading();
      for (const each of [page, operator]) await expect(banner(each)).toBeHidden(REFRESHED);
      expect(server.filesWith(SECRET)).toEqual([]);
    });
  }
});

test('each request of a session can be erased, also once its name has gone', async ({ page, server, agent }) => {
  const requests = [await agent.ask('single', { ...leaky, session: 'chat' }), await agent.ask('single', { ...leaky, session: 'chat' })];
  for (const request of requests) {
    await openCard(page, request);
    await erase(card(page));
    await expect(card(page)).toContainText('content was erased');
  }
  await expect(banner(page)).toBeHidden();
  expect(server.filesWith(SECRET)).toEqual([]);
});

for (const [whose, place] of [['its own', 1], ["another call's", 0]]) {
  test(`a call is erased from a waiting batch, at ${whose} address`, async ({ page, browse, server, site, agent }) => {
    const operator = await browse(await site.person('operator-1'));
    const batch = await agent.askRiskyBatch('chat', [{ call: { tool: 'dual' } }, leaky, { call: { tool: 'manual' } }]);
    await Promise.all([openCard(page, batch.requests[place]), openCard(operator, batch.requests[0])]);
    await expect(card(operator)).toContainText(SECRET);
    await expect(link(card(operator), 'Timeline and replay')).toHaveCount(3);
    await expect(button(operator, 'Erase content')).toHaveCount(0);

    await erase(member(page, '2. single'));
    for (const each of [page, operator]) await expect(each.locator('body')).not.toContainText(SECRET);
    expect(await agent.reread(batch.requests[1])).toMatchObject({ state: 'cancelled', reason_code: 'content_erased' });
    expect(server.filesWith(SECRET)).toEqual([]);

    await expect(member(operator, '2. single')).toContainText(/erased/i);
    await button(operator, 'Decline all').click();
    await expect(notice(operator)).toHaveText('Declined the batch.');
  });
}

test("erasing one call of a batch takes the batch's comment from the others", async ({ page, server, agent }) => {
  const batch = await agent.askRiskyBatch('chat', [leaky, { call: { tool: 'dual' } }]);
  await openCard(page, batch.requests[0]);
  await comment(page).fill(`Never send ${SECRET}`);
  await button(page, 'Decline all').click();
  await expect(card(page)).toContainText(`Never send ${SECRET}`);
  await erase(card(page));
  await expect(card(page)).toContainText('content was erased');

  await openCard(page, batch.requests[1]);
  await expect(card(page)).toContainText('Declined its batch admin');
  expect(await page.content()).not.toContain(SECRET);
  await link(card(page), 'Timeline and replay').click();
  await expect(page.getByRole('list', { name: 'Timeline' })).toContainText('Erased the comment on the batch');
  expect(server.filesWith(SECRET)).toEqual([]);
});
