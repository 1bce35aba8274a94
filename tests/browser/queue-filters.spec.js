import { expect, test } from './support/fixtures.js';
import { accept, field, openDialog } from './support/forms.js';
import { button, card, claims, expectLive, expectReady, list, notice, openQueue, row, section, view } from './support/queue.js';

const search = (page) => field(page, 'Search the queue');
const filter = (page, name) => field(page, `Filter by ${name}`);
const query = (page) => Object.fromEntries(new URL(page.url()).searchParams);

test('rows lead with facts, and the search and the filters live in the address', async ({ page, site, agent }) => {
  const payment = { note: 'late', order_id: 7, to: 'R&D #88213', amount_cents: 4500 };
  const refund = await agent.ask('single', { summary: 'Refund', call: { arguments: payment } });
  const tidy = await agent.ask('dual', { summary: 'Tidy', call: { arguments: { cwd: '/srv', command: 'rm -r build' } } });
  await openQueue(page);
  await expect(row(page, 'Refund')).toHaveText(/^amount_cents=4500 · to=R&D #88213 · note=late.*Agent says Refund/);
  await expect(row(page, 'Tidy')).toHaveText(/^rm -r build.*Agent says Tidy/);

  await test.step('the search reads arguments, and keeps the focus while it is typed', async () => {
    await page.keyboard.press('/');
    await page.keyboard.type('to=r&d');
    await expect(claims(page)).toHaveText(['Refund']);
    await page.keyboard.press('Control+a');
    await page.keyboard.type('r&d #88213');
    await expect.poll(() => query(page).search).toBe('r&d #88213');
    await page.keyboard.press('Escape');
    await page.keyboard.press('j');
    await expectReady(page, refund);
    await page.reload();
    await expectLive(page);
    await expect(search(page)).toHaveValue('r&d #88213');
    await expect(claims(page)).toHaveText(['Refund']);
  });

  const mailer = await site.agent('MAIL_BOT');
  await test.step('what arrives is filtered too, and the filters add up', async () => {
    await mailer.ask('single', { summary: 'Other mail' });
    await mailer.ask('dual', { summary: 'Mail', call: { arguments: { cc: [{ team: 'R&D #88213' }] } } });
    await expect(claims(page)).toHaveText(['Refund', 'Mail']);
    await filter(page, 'agent').selectOption('MAIL_BOT');
    await expect(claims(page)).toHaveText(['Mail']);
    await expect(card(page)).toContainText('Refund');
    await search(page).clear();
    await expect(claims(page)).toHaveText(['Other mail', 'Mail']);
    await filter(page, 'risk').selectOption('high');
    await expect(claims(page)).toHaveText(['Mail']);
    await filter(page, 'environment').selectOption('production');
    await expect(list(page)).toContainText('No request matches.');
    await filter(page, 'environment').selectOption('test');
    await filter(page, 'environment').press('Escape');
    await expect(filter(page, 'environment')).not.toBeFocused();
  });

  await test.step('they hold in another view, and bulk deny spares what they hide', async () => {
    await view(page, 'All').click();
    await expect.poll(() => query(page)).toEqual({ view: 'all', agent: 'MAIL_BOT', environment: 'test', risk: 'high' });
    await expect(claims(page)).toHaveText(['Mail']);
    await filter(page, 'agent').selectOption('');
    await expect(claims(page)).toHaveText(['Tidy', 'Mail']);
    await button(page, 'Select').click();
    await button(page, 'Select all').click();
    await filter(page, 'agent').selectOption('MAIL_BOT');
    await expect(claims(page)).toHaveText(['Mail']);
    await button(page, 'Select').click();
    await button(page, 'Select all').click();
    await accept(await openDialog(page, 'Deny selected'), 'Deny');
    await expect(notice(page)).toHaveText('Denied 1 request.');
    expect(await agent.stateOf(tidy)).toBe('pending_approval');
    await view(page, 'History').click();
    await expect(row(page, 'Mail')).toHaveText([/Denied by admin/]);
  });

  await test.step('the controls follow the address', async () => {
    await section(page, 'Queue').click();
    await expect(claims(page)).toHaveText(['Refund', 'Tidy', 'Other mail']);
    await expect(filter(page, 'risk')).toHaveValue('');
    await page.goBack();
    await expect(filter(page, 'risk')).toHaveValue('high');
    await openQueue(page, '/?risk=nonsense&agent=GONE_BOT');
    await expect(filter(page, 'agent')).toHaveValue('GONE_BOT');
    await expect(list(page)).toContainText('No request matches.');
  });
});

test("the search finds no secret, nothing erased, and nothing of another person's agent", async ({ page, browse, site, agent }) => {
  const secret = 'Zq7x9Kx9Kx9Kx9Kx9Kx9Kx9K';
  const args = { customer: 'C-88213', password: secret };
  const erased = await agent.ask('single', { summary: 'Erased', call: { arguments: args } });
  await agent.ask('single', { summary: 'Kept', call: { arguments: args } });
  await site.admin.vote(erased, 'deny');
  await openQueue(page, '/?view=history&search=88213');
  await expect(claims(page)).toHaveText(['Kept', 'Erased']);
  expect(await page.content()).not.toContain(secret);
  await site.admin.call('requests/erase', { id: erased.id, reason: 'test' });
  await expect(claims(page)).toHaveText(['Kept']);
  await expect(list(page).getByText('C-88213')).toHaveCount(1);
  await search(page).fill(secret.slice(0, 12));
  await expect(list(page)).toContainText('No request matches.');

  const member = await browse(await site.person('dev-1', ['member']));
  await openQueue(member, '/?view=history&search=88213');
  await expect(list(member)).toContainText('No request matches.');
  await expect(filter(member, 'agent').getByRole('option')).toHaveText(['Agent']);
});
