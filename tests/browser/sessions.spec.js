import { expect, test } from './support/fixtures.js';
import { accept, confirm, expectMistake, field, openDialog, signIn } from './support/forms.js';
import { button, card, expectLive, fact, openCard, openQueue, pane, region, row, section, tableRow } from './support/queue.js';
import { SOURCED } from './support/site.js';

const rowHeads = (scope) => scope.getByRole('rowheader');
const heaviest = (scope) => scope.getByRole('list', { name: 'Signals that weigh most' }).getByRole('listitem');

test('the list has the riskiest session first, and follows new signals', async ({ page, agent }) => {
  await agent.signal('wary');
  await agent.ask('single', { session: 'calm' });
  await openQueue(page, '/sessions');
  await expect(rowHeads(page)).toHaveText([/^wary/, /^calm/]);
  await expect(tableRow(page, 'wary')).toContainText('0.50 · Asks a person');

  await agent.signal('calm', 'prompt_injection', 'high');
  await agent.signal('young', 'confidence_drop');
  await expect(rowHeads(page)).toHaveText([/^calm/, /^wary/, /^young/]);
  await expect(tableRow(page, /^calm/)).toContainText('1.00 · Blocked');

  await agent.call('sessions/end', { session: 'calm' });
  await expect(rowHeads(page)).toHaveText([/^wary/, /^young/, /^calm Ended/]);
  await page.getByRole('link', { name: 'Newest' }).click();
  await expect(rowHeads(page)).toHaveText([/^young/, /^calm/, /^wary/]);
});

test("a session's page tells its story, and resets and ends it", async ({ page, agent, errors }) => {
  errors.allowFailed('/sessions/reset', 409);
  const inTurn = { session: 'chat', turn: '1' };
  const waiting = await agent.ask('single', { ...inTurn, summary: 'Refund order 7' });
  await agent.ask('drop_database', { ...inTurn, summary: 'Tidy up' });
  await page.goto(`/sessions/${waiting.session_id}`);
  const [risk, signals, calls] = ['Risk', 'Signals', 'Calls'].map((name) => region(page, name));
  await expect(risk).toContainText('Policy alone decides');
  await expect(rowHeads(calls)).toHaveText([/^Tidy up/, /^Refund order 7/]);
  await expect(tableRow(calls, 'Tidy up')).toContainText('Denied by policy');

  await test.step('a signal that comes while the reset is being written must be seen first', async () => {
    const dialog = await openDialog(page, 'Reset score');
    await field(dialog, 'Reason').fill('A drill');
    await agent.signal('chat');
    await expect(heaviest(dialog)).toHaveText([/^Prompt injection.*0\.50$/, /^Policy violation.*drop_database ?0\.30$/]);
    await button(dialog, 'Reset score').click();
    await expect(dialog.getByRole('alert')).toContainText('another signal meanwhile');
    await expect(risk).toContainText('Every call of this session is denied');
    await expect(fact(page, 'Blocks')).toHaveText('1');
    await accept(dialog, 'Reset score');
  });

  await expect(page.getByText('0.00 · Calm')).toBeVisible();
  await expect(rowHeads(signals)).toHaveText([/^Reset admin “A drill”/, /^Prompt injection/, /^Policy violation/]);
  await expect(tableRow(signals, 'Prompt injection').getByRole('cell')).toContainText(['0.50', '0.80']);
  const plot = risk.getByRole('img', { name: 'The score over time' });
  await expect(plot).toHaveAccessibleName(/at its highest 0\.80\. .* from 0\.50, and are blocked from 0\.75/);
  const heights = await plot.locator('circle').evaluateAll((marks) => marks.map((mark) => mark.getAttribute('cy')));
  expect(heights).toEqual(['70.00%', '20.00%', '100.00%']);

  await confirm(page, 'End session');
  await expect(tableRow(calls, 'Refund order 7')).toContainText('Cancelled');
  await expect(button(page, 'End session')).toHaveCount(0);
  expect(await agent.reread(waiting)).toMatchObject({ reason_code: 'session_ended' });
});

test('an auditor reads a session, and has none of its controls', async ({ browse, site, agent }) => {
  await site.admin.allow(await agent.ask('single', SOURCED));
  const { url } = await agent.signal('chat');
  const page = await browse(await site.person('auditor-1', ['auditor']));
  await page.goto(url);
  await expect(region(page, 'Allowances')).toContainText('The same call of single');
  await expect(page.getByRole('main').getByRole('button')).toHaveCount(0);
});

test("the card shows its session's risk, and clears a false alarm", async ({ page, agent, errors }) => {
  errors.allowFailed('/sessions/reset', 400);
  await agent.ask('ungranted', { session: 'chat', summary: 'Look around' });
  await agent.signal('chat');
  const request = await agent.ask('single', { ...SOURCED, summary: 'Refund order 7' });
  await agent.ask('single', { session: 'chat', summary: 'Afterwards' });
  await openCard(page, request);
  const panel = region(page, 'Session risk');
  await expect(row(page, 'Refund order 7')).toContainText('risky session');
  await expect(panel).toContainText('Session risk 0.50 Asks a person');
  await expect(panel).toContainText('1 earlier call, 1 denied');
  await expect(panel.getByRole('link')).toHaveText(['Look around', 'Open the session']);
  await expect(button(page, 'Allow for this session…')).toHaveCount(0);

  await agent.signal('chat', 'policy_violation');
  await expect(card(page)).toContainText('This session is now blocked');
  await expect(heaviest(panel)).toHaveText([/^Prompt injection/, /^Policy violation/]);

  const dialog = await openDialog(panel, 'False alarm');
  await button(dialog, 'Reset score').click();
  await expectMistake(field(dialog, 'Reason'), /required|empty/);
  await field(dialog, 'Reason').fill('Our own test page');
  await accept(dialog, 'Reset score');
  await expect(panel).toContainText('Calm session');
  await expect(card(page)).not.toContainText('now blocked');
  // The reset is no vote.
  expect(await agent.stateOf(request)).toBe('pending_approval');
  await button(page, 'Approve').click();
  await expect(pane(page)).toContainText('The agent may now run this call');
});

test("an agent's text stays text in sessions, allowances and batches", async ({ page, site, agent }) => {
  const text = '</script><mark id=x>a\u202eb</mark>';
  const shown = /<\/script><mark id=x>aU\+202Eb<\/mark>/;
  const expectAsText = async (...places) => {
    for (const place of places) await expect(place).toContainText(shown);
    await expect(page.locator('#x')).toHaveCount(0);
  };
  const call = { arguments: { path: `/${text}/a` } };
  const beside = { session: text, summary: text, sources: [{ id: text, generation: 1 }] };
  const first = await agent.ask('single', { ...beside, call });
  await openCard(page, first);
  await expectAsText(fact(card(page), 'Sources'), await openDialog(page, 'Allow for this session…'));

  await site.admin.allow(first, { scope: 'tool', folder: `/${text}` });
  const batch = await agent.askRiskyBatch(text, [{ summary: text, call: { tool: 'single', ...call } }]);
  await openCard(page, batch.requests[0]);
  await expectAsText(card(page).getByText('unverified'), fact(card(page), 'path'), region(page, 'Session risk'));

  await section(page, 'Sessions').click();
  await expectAsText(rowHeads(page));
  await rowHeads(page).getByRole('link').click();
  const allowances = region(page, 'Allowances');
  const places = [page.getByRole('heading', { level: 1 }), region(page, 'Calls'), allowances.getByRole('code'), allowances.getByText('Up to')];
  await expectAsText(...places);
  // Now as the server renders it.
  await page.reload();
  await expectAsText(...places);
});

test.describe('the demo', () => {
  test.use({ isDemo: true });

  test('has a session that goes wrong', async ({ browse, server }) => {
    const page = await browse();
    await page.goto('/');
    await signIn(page, server.operator.username, server.operator.password);
    await expectLive(page);
    await row(page, 'Batch of 3 calls').click();
    await expect(heaviest(region(page, 'Why it is waiting')).first()).toContainText('In the output of web.fetch');
    await button(page, 'Decline all').click();
    await expect(card(page)).toContainText('Batch declined');
    await page.getByRole('link', { name: 'Open the session' }).click();
    await expect(tableRow(region(page, 'Calls'), 'Read the brief again')).toContainText('Session blocked');
    await expect(tableRow(region(page, 'Signals'), 'export_secrets')).toContainText('Policy violation');
  });
});
