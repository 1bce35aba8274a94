import { expect, test } from './support/fixtures.js';
import { confirm, expectMistake, field, openDialog, submitAgent, submitGrant, submitPerson } from './support/forms.js';
import { button, card, comment, openQueue, pane, row, section } from './support/queue.js';

test('the agent form keeps its input and points at the mistake', async ({ page, site, errors }) => {
  errors.allowFailed('/agents/create', 409);
  await site.draft('TAKEN');
  await page.goto('/agents/new');

  await submitAgent(page, { code: 'not a code!', purpose: 'Worth keeping' });
  await expectMistake(field(page, 'Code'), /must/);
  await expect(field(page, 'Code')).toHaveValue('not a code!');
  await expect(field(page, 'Purpose')).toHaveValue('Worth keeping');

  await submitAgent(page, { code: 'TAKEN', purpose: 'Worth keeping' });
  await expect(page.getByRole('alert')).toContainText('TAKEN exists');
  await expect(field(page, 'Purpose')).toHaveValue('Worth keeping');
});

test('the grant form asks what follows dual control', async ({ page, agent }) => {
  await page.goto(`/agents/${agent.id}`);
  const grant = (tool) => page.getByRole('row', { name: tool });

  const dialog = await openDialog(page, 'Add grant');
  await submitGrant(dialog, { tool: 'db.migrate', risk: 'High' });
  const choice = dialog.getByRole('group', { name: 'After two people approve' });
  await expect(choice.getByRole('alert')).toContainText('needs a choice');
  await submitGrant(dialog, { tool: 'db.migrate', risk: 'High', after: 'The agent runs it' });
  await expect(grant('db.migrate')).toContainText('Two people, then the agent');

  await openDialog(page, 'Add grant');
  await submitGrant(dialog, { tool: 'db.restore', risk: 'High', after: 'A person carries it out' });
  await expect(grant('db.restore')).toContainText('Two people, then by hand');

  await openDialog(page, 'Add grant');
  await field(dialog, 'Risk').selectOption('Critical');
  await expect(dialog).toContainText('a person then carries it out by hand');
  await expect(dialog.getByRole('radio')).toHaveCount(0);
});

test('an admin adds and disables a person', async ({ page }) => {
  await page.goto('/people');
  const dialog = await openDialog(page, 'Add person');
  await submitPerson(dialog, { username: 'auditor-1', password: 'short', roles: ['Auditor'] });
  await expectMistake(field(dialog, 'Password'), /8/);
  await expect(field(dialog, 'Username')).toHaveValue('auditor-1');
  await submitPerson(dialog, { username: 'auditor-1', roles: ['Auditor'] });

  const person = page.getByRole('row', { name: 'auditor-1' });
  await expect(person).toContainText('Auditor');
  await expect(person).not.toContainText('Operator');
  await confirm(person, 'Disable');
  await expect(person).toContainText('Disabled');
});

test('an auditor reads, and is offered no way to act', async ({ browse, site, agent }) => {
  await agent.ask('single', { summary: 'Refund order 7' });
  const page = await browse(await site.person('auditor-1', ['auditor']));
  await openQueue(page);
  await row(page, 'Refund order 7').click();
  await expect(pane(page)).toContainText('needs the operator role');
  await expect(page.getByRole('button', { name: /Approve|Deny|Extend|Select/ })).toHaveCount(0);
  await expect(comment(page)).toHaveCount(0);

  await card(page).getByRole('link', { name: 'SHOP_BOT' }).click();
  await expect(page.getByRole('row', { name: 'test key' })).toBeVisible();
  await expect(page.getByRole('button', { name: /Add grant|Create key|Revoke|Suspend|Retire/ })).toHaveCount(0);
  await expect(page.getByRole('button', { name: /Edit|Change owner|Issue credential/ })).toHaveCount(0);

  await section(page, 'Rules').click();
  await expect(button(page, 'Try it')).toBeVisible();
  await expect(button(page, 'Add rule').or(button(page, 'Prohibit a tool'))).toHaveCount(0);

  await section(page, 'People').click();
  await expect(page.getByRole('row', { name: 'auditor-1' })).toBeVisible();
  await expect(page.getByRole('button', { name: /Add person|Disable|Change roles|Reset password/ })).toHaveCount(0);
});
