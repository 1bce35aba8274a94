import { createHash } from 'node:crypto';
import { join } from 'node:path';
import AxeBuilder from '@axe-core/playwright';
import { AWKWARD, link } from './support/audit.js';
import { test as plain, expect, PASSWORD } from './support/fixtures.js';
import { field, openDialog, submitGrant } from './support/forms.js';
import { button, card, expectReady, fact, openCard, openQueue, pane, region, row, tableRow } from './support/queue.js';
import { standIns } from './support/stand-ins.js';

const test = plain.extend({
  ...standIns,

  server: async ({ server, model }, use) => {
    await server.kill();
    await server.start(PASSWORD, { TWOKEY_REVIEWER_URL: model.url, TWOKEY_REVIEWER_MODEL: 'scripted' });
    await use(server);
  },

  agent: async ({ agent, site }, use) => {
    await site.grant(agent, { tool: 'advised', review: 'advise' });
    await site.grant(agent, { tool: 'decided', review: 'decide' });
    await use(agent);
  },
});

const review = (page) => region(page, 'Safety review');
const sha256 = (text) => createHash('sha256').update(text).digest('hex');
const finished = (agent, request) => expect.poll(async () => (await agent.reread(request)).review.finished_at).toBeTruthy();

/** Runs axe on a wide and a narrow screen. */
async function look(page, name, part) {
  await page.emulateMedia({ reducedMotion: 'reduce' });
  for (const width of [390, 1440]) {
    await page.setViewportSize({ width, height: 900 });
    await part.evaluate((element) => element.scrollIntoView({ block: 'center' }));
    const { violations } = await new AxeBuilder({ page }).setLegacyMode().options({ resultTypes: ['violations'] }).analyze();
    const findings = violations
      .filter(({ impact }) => ['serious', 'critical'].includes(impact))
      .flatMap(({ id, nodes }) => nodes.map((node) => `${id} at ${node.target}`));
    expect.soft(findings, `axe on ${name}, ${width} px`).toEqual([]);
    const overflow = await part.evaluate((element) => element.scrollWidth - element.clientWidth);
    expect.soft(overflow, `overflow of ${name}, ${width} px`).toBe(0);
    const folder = process.env.TWOKEY_TEST_SCREENSHOTS;
    if (folder) await page.screenshot({ path: join(folder, `review-${name}-${width}.png`) });
  }
}

test('the files, the inspection and the opinion appear on an open card, and in replay', async ({ page, agent, model }) => {
  const [script, list] = ['rm -r $(cat stale.txt)\n', 'build/cache\nbackups\n'];
  const request = await agent.ask('decided', {
    summary: 'Tidy the build folder',
    call: { arguments: { command: 'sh tidy.sh' } },
    evidence: [{ path: 'tidy.sh', content: script }],
    supplies_files: true,
  });

  await test.step('under review', async () => {
    await openCard(page, request);
    await expect(review(page)).toContainText('The model is looking at this call');
    await expect(button(pane(page), 'Cancel request')).toBeVisible();
    await expect(button(pane(page), 'Deny')).toHaveCount(0);
    await card(page).getByText('Attached by the agent: tidy.sh').click();
    await look(page, 'running', review(page));
  });

  await test.step('a supplied file', async () => {
    await model.inspect("print(open('/evidence/workspace/stale.txt').read(), end='')", 'stale.txt');
    await agent.call('requests/wait', { id: request.id });
    await agent.call('requests/supply', { id: request.id, files: [{ path: 'stale.txt', content: list }] });
    await card(page).getByText('Asked for by the reviewer: stale.txt').click();
    await expect(card(page).getByText('build/cache')).toBeVisible();
    await expect(card(page).getByText(sha256(script)), 'the first file stays open').toBeVisible();
  });

  await test.step('the opinion', async () => {
    const reason = 'The list includes the backups folder, which the summary does not mention.';
    await model.verdict('block', { reason, risk: 'high', categories: ['data loss'], confidence: 0.6 });
    await expect(review(page)).toContainText(/Block High risk, 60% confident.*backups folder.*data loss.*not sure enough/);
    await expect(review(page)).toContainText(/needs correlating.*shell substitution.*model scripted.*220 tokens/);
    await review(page).getByText('Its inspection succeeded').click();
    await expect(review(page).getByText('print(open(')).toBeVisible();
    await expect(review(page)).toContainText(sha256(list));
    await expectReady(page, request);
    await look(page, 'card', review(page));
  });

  await test.step('replay', async () => {
    await model.close();
    await link(card(page), 'Timeline and replay').click();
    const [then, steps] = [region(page, 'The state then'), page.getByRole('list', { name: 'Timeline' })];
    await expect(page.getByText('Reproduced.', { exact: true })).toBeVisible();
    await steps.getByRole('button', { name: /^Supplied workspace files/ }).click();
    await expect(fact(then, 'State')).toHaveText('Under review');
    await expect(then).not.toContainText('backups folder');
    await button(then, 'Next').click();
    await expect(then).toContainText(/backups folder.*The recorded ruling follows from this case/);
    await look(page, 'replay', then);
  });
});

test('advice is shown as text, as is its failure, and a person decides', async ({ page, agent, model }) => {
  const request = await agent.ask('advised', { summary: 'Refund order 17' });
  await openCard(page, request);
  await expectReady(page, request);
  await model.verdict('allow', { reason: AWKWARD, categories: [AWKWARD] });
  await expect(review(page)).toContainText(`“${AWKWARD}”${AWKWARD}`);
  await expect(review(page)).toContainText('Advice by the model scripted');
  await expect(review(page).locator('img, b')).toHaveCount(0);
  await expectReady(page, request);

  const failing = await agent.ask('advised', { summary: 'Refund order 18' });
  await openCard(page, failing);
  await model.fail(503);
  await expect(review(page)).toContainText("No opinion The model's server answered 503");
  await expectReady(page, failing);
  await look(page, 'failure', review(page));
});

test('only a deferred call reaches the queue, and cards say what the reviewer settled', async ({ page, agent, model }) => {
  await openQueue(page);
  const requests = {};
  for (const decision of ['allow', 'block', 'defer']) {
    requests[decision] = await agent.ask('decided', { summary: `To ${decision}` });
    await model.verdict(decision);
    await finished(agent, requests[decision]);
  }
  await expect(row(page, 'To ')).toHaveText([/To defer/]);
  await openCard(page, requests.allow);
  await expect(card(page)).toContainText(/Allowed by the reviewer.*allow stood in for a person/);
  await openCard(page, requests.block);
  await expect(card(page)).toContainText('Blocked by the reviewer');

  const broken = await agent.ask('decided');
  await openCard(page, broken);
  await model.inspect('raise ValueError');
  await model.verdict('allow');
  await expect(review(page)).toContainText(/inspection did not succeed.*Its inspection failed/);
  await expect(card(page)).toContainText('Denied in review');
});

test('a grant is given a reviewer in its form', async ({ page, agent }) => {
  await page.goto(`/agents/${agent.id}`);
  const dialog = await openDialog(page, 'Add grant');
  const choice = field(dialog, 'Safety reviewer');
  await expect(choice).toHaveValue('off');
  await expect(choice).toHaveAccessibleDescription(/never takes the place of two people/);
  await choice.selectOption('decide');
  await look(page, 'grant', dialog);
  await submitGrant(dialog, { tool: 'shell' });
  await expect(tableRow(region(page, 'Grants'), /^shell/)).toContainText(/reviewed.*The reviewer, or one person/);
  expect((await agent.ask('shell')).state).toBe('reviewing');
});

plain('the grant form says when there is no model', async ({ page, agent }) => {
  await page.goto(`/agents/${agent.id}`);
  const dialog = await openDialog(page, 'Add grant');
  await expect(field(dialog, 'Safety reviewer')).toHaveAccessibleDescription(/has no reviewer model/);
});

test('the overview counts reviews, agreement and tokens', async ({ page, site, agent, model }) => {
  const panel = region(page, 'Safety reviewer');
  await page.goto('/overview');
  await expect(page.getByRole('heading', { name: 'Overview' })).toBeVisible();
  await expect(panel).toHaveCount(0);
  for (const vote of ['approve', 'approve', 'deny']) {
    const request = await agent.ask('advised');
    await model.verdict('allow');
    await finished(agent, request);
    await site.admin.vote(request, vote);
  }
  await agent.ask('decided');
  await model.verdict('allow');
  await agent.ask('decided');
  await model.fail(500);

  const counts = { Reviews: '5', 'Without a verdict': '1', 'People agreed': '2 of 3', 'Tokens in': '400', 'Tokens out': '40' };
  for (const [name, count] of Object.entries(counts)) await expect(fact(panel, name)).toHaveText(count);
  await expect(fact(region(page, 'Requests by outcome'), 'Allowed by the reviewer')).toHaveText('1');
  await look(page, 'overview', panel);
});
