import { expect, test } from './support/fixtures.js';
import { accept, expectMistake, field, openDialog } from './support/forms.js';
import { button, comment, exactCall, expectReady, notice, openCard, region } from './support/queue.js';

const EDIT = 'Edit and approve…';
const APPROVE = 'Approve the changed call';
const ASKED = { cents: 900, order: { id: 7, lines: ['a', 'b'] }, note: 'late' };

const askEditable = (agent, tool = 'single') =>
  agent.ask(tool, { summary: 'Refund order 7', accepts_edits: true, call: { arguments: ASKED } });

async function openEditor(page, request) {
  await openCard(page, request);
  await expectReady(page, request);
  return openDialog(page, EDIT);
}

test('an operator sees the diff and approves it, and only the changed call runs', async ({ page, agent }) => {
  const request = await askEditable(agent);
  await openCard(page, request);
  await comment(page).fill('Half is enough');
  const dialog = await openDialog(page, EDIT);
  const changes = dialog.getByRole('group', { name: 'Changes' });
  await expect(changes).toHaveText('No changes yet.');
  expect(JSON.parse(await field(dialog, 'Arguments').inputValue())).toEqual(ASKED);

  const edited = { cents: 450, order: { id: 7, lines: ['a', '<b>c</b>'] }, urgent: true };
  await field(dialog, 'Arguments').fill(JSON.stringify(edited));
  const expectDiff = async (scope) => {
    await expect(scope.getByRole('deletion')).toHaveText(['900', '"b"', '"late"']);
    await expect(scope.getByRole('insertion')).toHaveText(['450', '"<b>c</b>"', 'true']);
    await expect(scope).toContainText('order.lines[1]');
  };
  await expectDiff(changes);
  await accept(dialog, APPROVE);

  await expect(notice(page)).toContainText('Approved single with your changes.');
  await expect(region(page, 'Edits')).toContainText('admin changed what the agent asked for');
  await expectDiff(region(page, 'Edits'));
  await expect(exactCall(page)).toContainText('450');
  const now = await agent.reread(request);
  expect(now).toMatchObject({ edited_by: 'admin', original_call: request.call, votes: [{ comment: 'Half is enough' }] });
  expect(now.call.arguments).toEqual(edited);
  expect(now.request_hash).not.toBe(request.request_hash);
  expect(await agent.consume(request)).toBe('request_mismatch');
  expect(await agent.consume(now)).toBe('granted');
});

test('a refused edit says why, keeps the input and changes nothing', async ({ page, site, agent, errors }) => {
  for (const status of [400, 409]) errors.allowFailed('/requests/vote', status);
  await site.admin.call('rules/create', { name: 'huge', when: 'args.cents > 9000', effect: 'deny' });
  await site.admin.call('rules/create', { name: 'large', when: 'args.cents > 1000', effect: 'require_dual_control' });
  const request = await askEditable(agent);
  const dialog = await openEditor(page, request);
  const input = field(dialog, 'Arguments');

  for (const [text, why] of [
    [JSON.stringify(ASKED), /must differ/],
    ['{"cents": ', /not sound JSON/],
    ['[1]', /must be a JSON object/],
    ['{"cents": 1, "cents": 2}', /not sound JSON/],
    ['{"cents": 9999}', /Policy denies the edited call.*huge.*Nothing was changed/],
    ['{"cents": 2000}', /Your vote alone would not approve/],
  ]) {
    await input.fill(text);
    await button(dialog, APPROVE).click();
    await expectMistake(input, why);
    await expect(input).toHaveValue(text);
  }
  expect(await agent.reread(request)).toMatchObject({ state: 'pending_approval', request_hash: request.request_hash, votes: [] });

  await input.fill('{"cents": 5}');
  await accept(dialog, APPROVE);
  expect(await agent.stateOf(request)).toBe('authorized');
});

test('an open editor outlasts news, and takes no shortcuts', async ({ page, agent }) => {
  const request = await askEditable(agent);
  const dialog = await openEditor(page, request);
  await field(dialog, 'Arguments').fill('');
  await page.keyboard.type('{"a": "d j k"}');
  const reloaded = page.waitForResponse('**/api/console/card');
  await agent.ask('single');
  await reloaded;
  await expect(field(dialog, 'Arguments')).toHaveValue('{"a": "d j k"}');
  await accept(dialog, APPROVE);
  expect((await agent.reread(request)).call.arguments).toEqual({ a: 'd j k' });
});

test('no edit is offered unless the agent accepts one and a single vote decides', async ({ page, site, agent }) => {
  await site.person('operator-2');
  for (const request of [await agent.ask('single', { summary: 'As it is' }), await askEditable(agent, 'dual')]) {
    await openCard(page, request);
    await expectReady(page, request);
    await expect(button(page, EDIT)).toHaveCount(0);
  }
});
