import { AWKWARD, download, events, link, openAudit, verify } from './support/audit.js';
import { expect, test } from './support/fixtures.js';
import { checkbox, field, fill, openDialog, shownOnce } from './support/forms.js';
import { button, expectLive, region, view } from './support/queue.js';

// Five and a half hours ahead of UTC, all year.
test.use({ timezoneId: 'Asia/Kolkata' });
const inKolkata = (time) => new Date(Date.parse(time) + 5.5 * 3_600_000).toISOString();

const query = (page) => Object.fromEntries(new URL(page.url()).searchParams);

test("filters live in the address, and times are in the reader's zone", async ({ page, site, agent }) => {
  const refund = await agent.ask('single', { summary: `Refund & more ${AWKWARD}` });
  await agent.ask('dual', { summary: 'Payout' });
  await site.admin.vote(refund, 'approve');
  const [asked, approved] = [/^Asked for single.*Refund/, /^Approved single.*Refund/];
  await openAudit(page);

  await test.step('filter', async () => {
    await field(page, 'Search summaries').fill('refund & MORE');
    await button(page, 'Filter').click();
    await expect(events(page)).toHaveText([approved, asked]);
    await expect(events(page).first()).toContainText(AWKWARD);
    await field(page, 'Person').selectOption('admin');
    await button(page, 'Filter').click();
    await expect(events(page)).toHaveText([approved]);
    expect(query(page)).toEqual({ search: 'refund & MORE', person: 'admin' });
  });

  await test.step('go back, and reload', async () => {
    await page.goBack();
    await expect(events(page)).toHaveText([approved, asked]);
    await expect(field(page, 'Person')).toHaveValue('');
    await page.reload();
    await expect(button(page, 'Filter')).toBeEnabled();
    await expect(field(page, 'Search summaries')).toHaveValue('refund & MORE');
    await expect(events(page)).toHaveText([approved, asked]);
    await expect(events(page).first()).toContainText(AWKWARD);
  });

  await test.step('times', async () => {
    const local = inKolkata(refund.created_at);
    await expect(region(page, 'Events').locator('time').last()).toHaveText(local.slice(0, 19).replace('T', ' '));
    const minute = local.slice(0, 16);
    await page.getByText('Tool, session, time and more').click();
    await field(page, 'Until').fill(minute);
    await button(page, 'Filter').click();
    await expect(page.getByText('No events match.')).toBeVisible();
    await fill(page, { From: minute, Until: '' });
    await button(page, 'Filter').click();
    await expect(events(page)).toHaveText([approved, asked]);
    expect(query(page).from).toBe(`${refund.created_at.slice(0, 16)}:00.000Z`);
    await page.reload();
    await expect(field(page, 'From')).toHaveValue(new RegExp(`^${minute}`));
  });

  await link(page, 'Clear').click();
  await expect(events(page).filter({ hasText: 'Payout' })).toHaveCount(1);
  await expect(field(page, 'Search summaries')).toHaveValue('');
});

test('clearing the filters empties what was typed and chosen', async ({ page, agent }) => {
  await agent.ask('single', { summary: 'Refund' });
  await openAudit(page);
  await field(page, 'Search summaries').fill('payout');
  await field(page, 'Person').selectOption('admin');
  await button(page, 'Filter').click();
  await expect(page.getByText('No events match.')).toBeVisible();

  await link(page, 'Clear').click();
  await expect(events(page).filter({ hasText: 'Refund' })).toHaveCount(1);
  for (const name of ['Search summaries', 'Person']) await expect(field(page, name)).toHaveValue('');
});

test('the list pages, and follows the log until it is paused', async ({ page, agent }) => {
  const requests = Array.from({ length: 51 }, (_, index) => ({ call: { tool: 'single' }, summary: `Call ${index}.` }));
  await agent.call('requests/batch', { session: 'chat', requests });
  await openAudit(page, '?kind=request.created');
  await expect(events(page)).toHaveCount(50);
  await expect(events(page).last()).toContainText('Call 1.');
  await link(page, 'Older').click();
  await expect(events(page)).toHaveText([/Call 0\./]);
  await expect(link(page, 'Older')).toBeHidden();
  await link(page, 'Newest events').click();
  await expect(events(page).first()).toContainText('Call 50.');

  await expectLive(page);
  await agent.ask('single', { summary: 'Followed' });
  await expect(events(page).first()).toContainText('Followed');

  await checkbox(page, 'Live tail').uncheck();
  const fetched = [];
  page.on('request', (request) => request.url().endsWith('/audit/list') && fetched.push(request));
  await agent.ask('single', { summary: 'Held back' });
  // The log's size follows the same stream, so the page has now heard of the event.
  const { size } = await agent.call('audit/checkpoint');
  await expect(region(page, 'Tamper evidence')).toContainText(`The log has ${size} events`);
  expect(fetched).toHaveLength(0);
  await expect(events(page).first()).toContainText('Followed');
  await checkbox(page, 'Live tail').check();
  await expect(events(page).first()).toContainText('Held back');
  expect(fetched).not.toHaveLength(0);
});

test('exceptions are listed and exported, and a saved checkpoint vouches for the log', async ({ page, site, agent }) => {
  const request = await agent.ask('single', { summary: AWKWARD });
  await agent.ask('dual', { summary: 'Unremarkable' });
  await site.admin.vote(request, 'approve');
  await agent.consume(request, { tool: 'single' });
  await agent.consume(request);
  await openAudit(page);

  const proof = region(page, 'Tamper evidence');
  await expect(proof).toContainText('No checkpoint has been taken off this server.');
  const checkpoint = await download(proof, 'Save checkpoint');
  const size = checkpoint.text.split('\n')[1];
  await expect(proof).toContainText(`A checkpoint of ${size} events was taken off the server by admin`);
  await expect(proof).not.toContainText('No checkpoint');
  await proof.getByText('Show its checkpoint and verifier key').click();
  const key = await shownOnce(proof, 'verifier key');

  await view(page, 'Exceptions').click();
  const grants = Array(3).fill(/^Granted.*Loosened policy/);
  await expect(events(page).filter({ hasText: 'Access change' })).not.toHaveCount(0);
  const others = events(page).filter({ hasNotText: 'Access change' });
  await expect(others).toHaveText([/Unknown outcome/, /Mismatched consume/, ...grants]);
  await agent.call('requests/complete', { id: request.id, status: 'executed' });
  await expect(others).toHaveText([/Mismatched consume/, ...grants]);
  await field(page, 'Exception').selectOption({ label: 'Mismatched consume' });
  await button(page, 'Filter').click();
  await expect(events(page)).toHaveText([/Mismatched consume/]);

  const dialog = await openDialog(page, 'Export');
  const lines = async (name) => (await download(dialog, name)).text.trimEnd().split('\n');
  expect(await lines('Events as CSV')).toEqual([
    expect.stringContaining('"seq","at","kind"'),
    expect.stringContaining(`"'${AWKWARD}"`),
  ]);
  expect((await lines('Requests as JSON Lines')).map((line) => JSON.parse(line))).toMatchObject([
    { id: request.id, summary: AWKWARD, arguments: { cents: 100 }, approvers: ['admin'], state: 'executed' },
  ]);
  const log = await download(dialog, 'The whole log as JSON Lines');
  expect(verify(log, key, '--checkpoint', checkpoint.path)).toContain(`The first ${size} events are those of the saved checkpoint.`);
});
