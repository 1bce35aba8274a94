import { expect, test } from './support/fixtures.js';
import { accept, confirm, expectMistake, field, fill, openDialog, radio } from './support/forms.js';
import { button, card, exactCall, list, notice, openCard, openQueue, region, row, tableRow, view } from './support/queue.js';
import { SOURCED } from './support/site.js';

const ALLOW = 'Allow for this session…';
const askWith = (agent, args) => agent.ask('single', { ...SOURCED, call: { arguments: args } });
const codeFor = async (agent, args) => (await askWith(agent, args)).reason_code;
const allowancesOf = async (agent) => (await agent.call('sessions/get', { session: SOURCED.session })).allowances;

test('the dialog states its reach, and allows only this exact call by default', async ({ page, agent }) => {
  const request = await askWith(agent, { cents: 100 });
  await openCard(page, request);
  const dialog = await openDialog(page, ALLOW);
  await radio(dialog, 'Everything').check();
  await expect(dialog).toContainText('Any call of any granted tool with any arguments will run without asking anyone');
  await button(dialog, 'Back').click();
  await expect(dialog).toBeHidden();
  expect(await agent.stateOf(request)).toBe('pending_approval');

  await openDialog(page, ALLOW);
  await expect(dialog).toContainText(/The same call of single with the same arguments .* for 30 minutes and any number of times/);
  await expect(dialog).toContainText('from guard (generation 1). It never covers a call above medium risk');
  await fill(dialog, { 'For minutes': '5', 'At most, times': '1' });
  await expect(dialog).toContainText('for 5 minutes and at most 1 time.');
  await accept(dialog, 'Approve and allow');
  await expect(notice(page)).toHaveText('Approved single, and allowed more for this session.');
  const [{ created_at, expires_at }] = await allowancesOf(agent);
  expect(Date.parse(expires_at) - Date.parse(created_at)).toBe(300_000);

  expect(await codeFor(agent, { cents: 101 })).toBe('approval_required');
  const passed = await askWith(agent, { cents: 100 });
  expect(await codeFor(agent, { cents: 100 })).toBe('approval_required');
  await view(page, 'History').click();
  await list(page).locator(`[href*="${passed.id}"]`).click();
  await expect(card(page)).toContainText('Allowed by admin');
});

const NARROWINGS = [
  {
    name: 'command',
    label: 'Only commands that start with',
    offered: 'git log',
    held: 'arguments',
    wrong: 'git lo',
    mistake: /first whole words/,
    chosen: 'git',
    words: 'Any one single command in test that starts with git (other arguments as approved) will',
    inside: ['git log -3', 'git status'],
    outside: 'git status; rm x',
  },
  {
    name: 'path',
    label: 'Only paths under',
    offered: '/srv/app/src',
    held: 'options',
    wrong: '/srv/ap',
    mistake: /must hold all/,
    chosen: '/srv/app',
    words: 'Any call of single in test on paths under /srv/app (other options as approved) will',
    inside: ['/srv/app/src/main.rs', '/srv/app/README.md'],
    outside: '/srv/app/../keys',
  },
];

test('an allowance for a tool can be narrowed to a prefix or a folder', async ({ page, agent, errors }) => {
  errors.allowFailed('/requests/vote', 400);
  const requests = await Promise.all(NARROWINGS.map(({ name, inside }) => askWith(agent, { [name]: inside[0] })));
  await openQueue(page);
  for (const [index, { name, label, offered, held, wrong, mistake, chosen, words, inside, outside }] of NARROWINGS.entries()) {
    const request = requests[index];
    await row(page, inside[0]).click();
    await expect(exactCall(page)).toContainText(inside[0]);
    const dialog = await openDialog(page, ALLOW);
    const narrowing = field(dialog, label);
    await expect(narrowing).toBeHidden();
    await radio(dialog, 'This tool').check();
    await expect(narrowing).toHaveValue(offered);
    await expect(dialog).toContainText(`${offered} (other ${held} as approved) will run`);
    await narrowing.clear();
    await expect(dialog).toContainText('Any call of single in test with any arguments');

    await narrowing.fill(wrong);
    await button(dialog, 'Approve and allow').click();
    await expectMistake(narrowing, mistake);
    expect(await agent.stateOf(request)).toBe('pending_approval');

    await narrowing.fill(chosen);
    await expect(dialog).toContainText(words);
    await accept(dialog, 'Approve and allow');
    expect(await codeFor(agent, { [name]: inside[1] })).toBe('session_allowance');
    expect(await codeFor(agent, { [name]: outside })).toBe('approval_required');
  }
});

test('a stale page cannot allow anything for an ended session', async ({ page, site, agent, errors }) => {
  errors.allowFailed('/requests/vote', 409);
  const request = await agent.ask('single', SOURCED);
  // The card stays as it was, as on a connection that has stalled.
  const stale = await site.admin.call('/api/console/card', { id: request.id });
  await page.route('**/api/console/card', (route) => route.fulfill({ json: stale }));
  await openCard(page, request);
  const dialog = await openDialog(page, ALLOW);
  await agent.call('sessions/end', { session: 'chat' });
  await button(dialog, 'Approve and allow').click();
  await expect(dialog.getByRole('alert')).toContainText('cancelled');
  expect(await allowancesOf(agent)).toEqual([]);
});

test("a session's page counts uses, and revokes one allowance or all", async ({ page, site, agent }) => {
  let request;
  for (const cents of [1, 2, 3]) {
    request = await askWith(agent, { cents });
    await site.admin.allow(request, { max_uses: cents * 10 });
  }
  await page.goto(`/sessions/${request.session_id}`);
  const allowances = region(page, 'Allowances');
  await expect(allowances.getByRole('rowheader')).toHaveCount(3);
  await expect(button(allowances, 'Revoke all')).toBeEnabled();
  const passed = await askWith(agent, { cents: 2 });
  expect(passed.state).toBe('authorized');

  await confirm(tableRow(allowances, '1 of 20'), 'Revoke');
  await expect(allowances.getByRole('rowheader')).toHaveCount(2);
  expect(await agent.stateOf(passed)).toBe('pending_approval');
  expect(await codeFor(agent, { cents: 1 })).toBe('session_allowance');

  await confirm(allowances, 'Revoke all');
  await expect(allowances).toContainText('None.');
  expect(await codeFor(agent, { cents: 3 })).toBe('approval_required');
});
