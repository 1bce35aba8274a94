// Secrets in calls: masked, revealed, kept through an edit, and erased everywhere.

import { events, link, openAudit } from './support/audit.js';
import { expect, test } from './support/fixtures.js';
import { accept, checkbox, field, openDialog } from './support/forms.js';
import { button, card, exactCall, expectReady, notice, openCard } from './support/queue.js';

/** Made up, and put together here so that no scanner takes this file for a leak. */
const TOKEN = ['ghp', 'Zk3vQ8rT1mXw7LpB5nYc2HdJ9sFg4UeWa1b2'].join('_');
const MASK = '‹GitHub-token…a1b2›';
const CURL = { command: `curl -H "Authorization: Bearer ${TOKEN}" https://api.example.com/user` };

const secrets = (scope) => scope.getByRole('group', { name: 'Secrets', exact: true });
const askWith = (agent, args, beside = {}) => agent.ask('single', { summary: 'Look up the user', call: { arguments: args }, ...beside });

test('a card masks a secret, says where it is going, and reveals it on the record', async ({ page, agent }) => {
  await page.context().grantPermissions(['clipboard-read', 'clipboard-write']);
  await openCard(page, await askWith(agent, CURL));
  await expect(exactCall(page)).toContainText(MASK);
  await expect(secrets(page)).toContainText('This call carries a secret.');
  await expect(secrets(page)).toContainText('GitHub token at arguments.command');
  await expect(secrets(page)).toContainText('going to api.example.com');
  await expect(secrets(page)).toContainText('Revealing is logged');
  await expect(card(page).locator('mark')).toHaveCount(0);
  await expect(card(page)).not.toContainText(/(invisible|look-alike) character/);
  expect(await page.content()).not.toContain(TOKEN);

  await button(page, 'Reveal').click();
  await expect(secrets(page)).toContainText(TOKEN);
  await expect(button(page, 'Hide')).toBeFocused();
  await button(page, 'Copy the secret').click();
  expect(await page.evaluate(() => navigator.clipboard.readText())).toBe(TOKEN);
  await button(page, 'Hide').click();
  await expect(card(page)).not.toContainText(TOKEN);

  await openAudit(page, '?kind=request.revealed');
  await expect(events(page)).toHaveCount(1);
});

test('without a host, the card names the declared target, the file or the tool', async ({ page, agent }) => {
  for (const [call, destination] of [
    [{ arguments: { token: TOKEN }, egress_target: 'vault.example.com' }, 'going to vault.example.com, as the agent declares'],
    [{ arguments: { file_path: '/srv/app/.env', content: TOKEN } }, 'going to the tool single, for the file /srv/app/.env'],
    [{ arguments: { token: TOKEN } }, 'going to the tool single, and names no host'],
  ]) {
    await openCard(page, await agent.ask('single', { call }));
    await expect(secrets(page)).toContainText(destination);
  }
  await openCard(page, await agent.ask('single'));
  await expect(exactCall(page)).toBeVisible();
  await expect(secrets(page)).toHaveCount(0);
});

test('a secret in an attached file is masked, and can be revealed', async ({ page, agent }) => {
  await openCard(page, await agent.ask('single', { evidence: [{ path: 'deploy.sh', content: `${CURL.command}\n` }] }));
  await expect(secrets(page)).toContainText('Masked in the attached file deploy.sh');
  await page.getByText('Attached by the agent').click();
  await expect(card(page)).toContainText(MASK);
  expect(await page.content()).not.toContain(TOKEN);
  await button(page, 'Reveal').click();
  await expect(secrets(page)).toContainText(TOKEN);
});

test('only those who may vote can reveal, and only while the request waits', async ({ page, browse, site, agent }) => {
  const auditor = await browse(await site.person('auditor-1', ['auditor']));
  const request = await askWith(agent, CURL);
  for (const each of [page, auditor]) await openCard(each, request);
  await expect(secrets(auditor)).toContainText('GitHub token');
  await expect(button(auditor, 'Reveal')).toHaveCount(0);

  await button(page, 'Reveal').click();
  await expect(secrets(page)).toContainText(TOKEN);
  await site.admin.vote(request, 'deny');
  await expect(secrets(page).getByRole('button')).toHaveCount(0);
  await expect(card(page)).not.toContainText(TOKEN);
});

test('each call of a batch has its own secrets', async ({ page, agent }) => {
  const batch = await agent.askRiskyBatch('chat', [{ call: { tool: 'dual' } }, { call: { tool: 'single', arguments: CURL } }]);
  await openCard(page, batch.requests[0]);
  await expect(secrets(page)).toHaveCount(1);
  const second = card(page).getByRole('heading', { name: '2. single' }).locator('../..');
  await expect(secrets(second)).toContainText('going to api.example.com');
  await button(second, 'Reveal').click();
  await expect(secrets(second)).toContainText(TOKEN);
});

test('an edit keeps a secret whose mask is left as it is', async ({ page, agent, errors }) => {
  errors.allowFailed('/requests/vote', 400);
  const request = await askWith(agent, { cents: 900, token: TOKEN }, { accepts_edits: true });
  await openCard(page, request);
  await expectReady(page, request);
  const dialog = await openDialog(page, 'Edit and approve…');
  const text = field(dialog, 'Arguments');
  const shown = JSON.parse(await text.inputValue());
  expect(shown.token).toBe(MASK);

  await text.fill(JSON.stringify({ ...shown, token: `${MASK}x` }));
  await button(dialog, 'Approve the changed call').click();
  await expect(dialog.getByRole('alert')).toBeVisible();
  await text.fill(JSON.stringify({ ...shown, cents: 450 }));
  await accept(dialog, 'Approve the changed call');
  expect((await agent.reread(request)).call.arguments).toEqual({ cents: 450, token: TOKEN });
  expect(await page.content()).not.toContain(TOKEN);
});

test('an admin sees how many requests hold a secret, and erases them all', async ({ page, server, agent }) => {
  const holders = [await askWith(agent, CURL), await askWith(agent, { token: TOKEN }), await askWith(agent, { content: TOKEN })];
  const bystander = await agent.ask('single');
  await openCard(page, bystander);
  await expect(checkbox(await openDialog(page, 'Erase content'), 'Erase every request')).toHaveCount(0);

  await openCard(page, holders[0]);
  const dialog = await openDialog(page, 'Erase content');
  await field(dialog, 'Reason').fill('A leaked token');
  await checkbox(dialog, 'Erase every request').check();
  await expect(dialog).toContainText('This erases 3 requests');
  expect(await agent.stateOf(holders[1])).toBe('pending_approval');
  await accept(dialog, 'Erase for good');
  await expect(notice(page)).toHaveText('Erased the content of 3 requests.');
  await expect(card(page)).toContainText('content was erased');
  for (const request of holders) expect(await agent.stateOf(request)).toBe('cancelled');
  expect(await agent.stateOf(bystander)).toBe('pending_approval');
  expect(server.filesWith(TOKEN)).toEqual([]);
});

for (const [role, isOffered] of [['operator', false], ['auditor', true]]) {
  test(`an ${role} is ${isOffered ? '' : 'not '}offered receipts and the log with its content`, async ({ browse, site, agent }) => {
    const page = await browse(await site.person(`${role}-1`, [role]));
    await openCard(page, await askWith(agent, CURL));
    await expect(link(page, 'Download receipt')).toHaveCount(Number(isOffered));
    await link(page, 'Timeline and replay').click();
    await expect(link(page, 'Open the request')).toBeVisible();
    await expect(link(page, 'Download receipt')).toHaveCount(Number(isOffered));

    await openAudit(page);
    const log = link(await openDialog(page, 'Export'), 'The whole log as JSON Lines');
    await expect(log).toHaveAttribute('href', `/downloads/log.jsonl${isOffered ? '' : '?content=false'}`);
  });
}
