import { AWKWARD, download, events, link, openAudit, verify } from './support/audit.js';
import { expect, test } from './support/fixtures.js';
import { checkbox, expectMistake, field, fill, openDialog, shownOnce } from './support/forms.js';
import { button, expectLive, region, view } from './support/queue.js';
import { FREE } from './support/site.js';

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
    await field(page, 'Search').fill('refund & MORE');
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
    await expect(field(page, 'Search')).toHaveValue('refund & MORE');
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
  await expect(field(page, 'Search')).toHaveValue('');
});

test('clearing the filters empties what was typed and chosen', async ({ page, agent }) => {
  await agent.ask('single', { summary: 'Refund' });
  await openAudit(page);
  await field(page, 'Search').fill('payout');
  await field(page, 'Person').selectOption('admin');
  await button(page, 'Filter').click();
  await expect(page.getByText('No events match.')).toBeVisible();

  await link(page, 'Clear').click();
  await expect(events(page).filter({ hasText: 'Refund' })).toHaveCount(1);
  for (const name of ['Search', 'Person']) await expect(field(page, name)).toHaveValue('');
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

test('the search reads arguments, each page starts at its top, and a filter is understood or refused', async ({ page, site, agent, errors }) => {
  errors.allowFailed('/audit/list', 400);
  await site.grant(agent, { tool: 'files.*', ...FREE });
  const read = (index) => ({ summary: `Call ${index}.`, call: { tool: 'files.read', arguments: { of: [{ customer: 88213 }] } } });
  for (const session of ['one', 'two']) await agent.call('requests/batch', { session, requests: Array.from({ length: 45 }, (_, index) => read(index)) });
  const batch = await agent.askRiskyBatch('chat', [{ call: { tool: 'single' } }, { call: { tool: 'dual' } }]);
  await openAudit(page, '?kind=request.created');
  const filter = async (values) => {
    await fill(page, values);
    await button(page, 'Filter').click();
  };

  await filter({ Search: '88213' });
  await expect(events(page).first()).toContainText('Call 44.');
  await link(page, 'Older').click();
  await expect(events(page)).toHaveCount(40);
  await expect(events(page).first()).toBeInViewport();

  await page.getByText('Tool, session, time and more').click();
  await filter({ Search: '', Tool: 'files.*', Session: 'two' });
  await expect(events(page)).toHaveCount(45);
  await filter({ From: '2026-05-02T10:00', Until: '2026-05-01T10:00' });
  await expectMistake(field(page, 'From'), /later than/);

  await test.step('requests are exported for batches, and not offered for what has none', async () => {
    await openAudit(page, '?kind=batch');
    const { text } = await download(await openDialog(page, 'Export'), 'Requests as JSON Lines');
    expect(text.trimEnd().split('\n').map((line) => JSON.parse(line).id)).toEqual(expect.arrayContaining(batch.requests.map(({ id }) => id)));
    await openAudit(page, '?kind=grant');
    await expect(await openDialog(page, 'Export')).toContainText('Events of this kind are about no request.');
  });
});

test('only what loosens policy is listed as that, and a receipt holds against an older checkpoint', async ({ page, browse, site, agent }) => {
  const { verifier_key: key } = await agent.call('audit/checkpoint');
  await site.grant(agent, { tool: 'single', risk: 'high', after_dual_control: 'agent', when: 'args.cents > 500' });
  await site.grant(agent, { tool: 'dual', ...FREE, when: 'args.cents < 5' });
  await openAudit(page, '?exception=loosened_policy');
  await expect(events(page)).toHaveText([/^Granted.*dual.*\. \w/, /manual/, /dual/, /single/]);

  const checkpoint = await download(region(page, 'Tamper evidence'), 'Save checkpoint');
  const request = await agent.ask('single');
  const auditor = await browse(await site.person('auditor-1', ['auditor']));
  await openAudit(auditor);
  await download(await openDialog(auditor, 'Export'), 'The whole log as JSON Lines');
  await page.goto(`/audit/requests/${request.id}`);
  expect(verify(await download(page, 'Download receipt'), key, '--checkpoint', checkpoint.path)).toMatch(/saved checkpoint/);
});
