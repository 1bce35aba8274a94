import { AWKWARD, download, events, link, openAudit, verify, whatIf } from './support/audit.js';
import { expect, test } from './support/fixtures.js';
import { checkbox, confirm, field, fill, openDialog, radio } from './support/forms.js';
import { button, card, expectLive, fact, region, section } from './support/queue.js';

test('a request is stepped through, proved by its receipt, and erased', async ({ page, site, agent }) => {
  const other = await site.person('operator-2');
  const request = await agent.ask('dual', { summary: AWKWARD, call: { arguments: { note: 'hunter2' } } });
  await other.vote(request, 'approve', { comment: 'Looks right' });
  await site.admin.vote(request, 'approve');
  await agent.consume(request);
  await site.admin.call('rules/create', { name: 'made-later', when: 'true', effect: 'deny' });
  const { verifier_key: key } = await site.admin.call('audit/checkpoint');
  const then = region(page, 'The state then');

  await test.step('step through', async () => {
    await openAudit(page, '?kind=request.voted&person=operator-2');
    await events(page).getByRole('link').click();
    await expect(then).toContainText(/Step 2 of 4.*Approved operator-2.*Looks right/);
    await expect(page.getByRole('main')).toContainText(`${AWKWARD}Open the request`);
    await expect(page.getByText('Reproduced.', { exact: true })).toBeVisible();
    await expect(fact(then, 'Approvals')).toHaveText('1 of 2');
    await button(then, 'Back').click();
    await expect(fact(then, 'Approvals')).toHaveText('0 of 2');
    await expect(then).toContainText(/Recorded: Two people Replayed: Two people.*Grant dual/);
    await expect(then).not.toContainText(/Looks right|made-later/);
    await page.getByRole('list', { name: 'Timeline' }).getByRole('button', { name: /^Approved.*admin/ }).click();
    await expect(fact(then, 'State')).toHaveText('Authorized');
    await expect(fact(then, 'Consumed')).toHaveText('No');
    await page.keyboard.press('j');
    await expect(fact(then, 'Consumed')).toHaveText('By SHOP_BOT');
    await expect(fact(then, 'Outcome')).toHaveText('Unknown');
    await expect(button(then, 'Next')).toBeDisabled();
    await page.keyboard.press('k');
    await expect(then).toContainText('Step 3 of 4');
    await page.reload();
    await expect(then).toContainText('Step 3 of 4');
  });

  await test.step('receipt', async () => {
    const report = verify(await download(page, 'Download receipt'), key);
    expect(report).toMatch(/Call: .*hunter2[^]*operator-2: Approved dual.*Looks right[^]*admin: Approved dual/);
  });

  await test.step('erase', async () => {
    await link(page, 'Open the request').click();
    await expectLive(page);
    await expect(card(page)).toContainText('hunter2');
    await confirm(card(page), 'Erase content', 'Erase for good', { Reason: 'A pasted password' });
    await expect(card(page)).toContainText("This request's content was erased");
    await expect(page.locator('body')).not.toContainText(/hunter2|planted|Looks right/);
    const receipt = await download(card(page), 'Download receipt');
    expect(receipt.text).not.toContain('hunter2');
    expect(verify(receipt, key)).toMatch(/operator-2: Approved dual[^]*admin: Erased.*A pasted password/);
    await link(card(page), 'Timeline and replay').click();
    await expect(page.getByRole('main')).toContainText(/Cannot be replayed\..*Missing: call/);
  });
});

test('a rule and a grant are tried on past requests, and not saved', async ({ page, site, agent }) => {
  await agent.ask('single', { summary: 'Small' });
  await agent.ask('single', { summary: AWKWARD, call: { arguments: { cents: 5000 } } });
  const attempt = (dialog) => button(dialog, 'Try on past requests').click();

  await test.step('rule', async () => {
    await page.goto('/rules');
    const dialog = await openDialog(page, 'Add rule');
    await fill(dialog, { Name: 'large', When: 'args.cents > 1000', Tools: 'single' });
    await radio(dialog, 'Deny').check();
    await whatIf(dialog).getByRole('combobox').selectOption('30 days');
    await attempt(dialog);
    await expect(whatIf(dialog)).toContainText(/1 newly denied\..*2 requests from the last 30 days.*One person → Denied/);
    await expect(whatIf(dialog).getByRole('link')).toHaveText([AWKWARD]);
    // A finding must not outlive the draft that it is about.
    await field(dialog, 'When').fill('args.cents > 9000');
    await expect(whatIf(dialog)).not.toContainText('newly denied');
    await attempt(dialog);
    await expect(whatIf(dialog)).toContainText('No difference.');
    await button(dialog, 'Close').click();
  });

  await test.step('grant', async () => {
    await section(page, 'Agents').click();
    await page.getByRole('row', { name: 'SHOP_BOT' }).getByRole('link').click();
    const dialog = await openDialog(page, 'Add grant');
    await fill(dialog, { Tool: 'single', 'Only when': 'args.cents < 1000' });
    await field(dialog, 'Risk').selectOption({ label: 'Low' });
    await checkbox(dialog, 'A person').uncheck();
    await attempt(dialog);
    await expect(whatIf(dialog)).toContainText(/1 fewer prompt\..*One person → Allowed/);
    await expect(whatIf(dialog).getByRole('link')).toHaveText(['Small']);
  });

  expect((await site.admin.call('rules/list')).items).toEqual([]);
  expect((await agent.ask('single')).state).toBe('pending_approval');
});
