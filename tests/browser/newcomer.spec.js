import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { expect, test } from './support/fixtures.js';
import { expectMistake, field, setUp, submitAgent } from './support/forms.js';
import { button, exactCall, expectLive, notice, pane, row } from './support/queue.js';

test.use({ hasAdmin: false });

const bash = (script) =>
  promisify(execFile)('bash', ['-c', script], { env: { PATH: process.env.PATH }, timeout: 90_000 });

test('a newcomer gets from the set-up link to an approval that curl consumes once', async ({ server, browse, errors }) => {
  errors.allowFailed('/api/console/enlist', 400);
  const page = await browse();
  await page.context().grantPermissions(['clipboard-read', 'clipboard-write']);

  await test.step('set up', async () => {
    await page.goto('/');
    await expect(page.getByText('Open the set-up link')).toBeVisible();
    await expect.poll(() => server.output).toContain('/setup?token=');
    await page.goto(server.output.match(/http\S+\/setup\?token=\S+/)[0]);
    await setUp(page, 'operator-1', 'a slip of the finger');
    await expectMistake(field(page, 'Repeat it'), /differs/);
    await setUp(page, 'operator-1');
    await expectLive(page);
  });

  await test.step('add an agent from a preset', async () => {
    await page.getByRole('link', { name: 'Add agent' }).click();
    await submitAgent(page, { code: 'BILLING_BOT', tools: 'payments.*, drop_database' });
    await expectMistake(field(page, 'For these tools'), /prohibited/);
    // The refusal left no agent behind, so the code is still free.
    await submitAgent(page, { code: 'billing_bot', tools: 'payments.*' });
    await expect(page.getByRole('heading', { level: 1 })).toHaveText('BILLING_BOT is ready');
  });

  await button(page, 'Copy the commands').click();
  await expect(notice(page)).toHaveText('Copied the commands.');
  const commands = (await page.evaluate(() => navigator.clipboard.readText())).trim().split('\n');
  await page.getByRole('link', { name: 'open the queue' }).click();
  await expectLive(page);
  // The empty queue offers the same commands, without the key.
  await expect(pane(page)).toContainText(commands.slice(1).join('\n'));

  const [{ stdout }] = await Promise.all([
    bash([...commands, commands.at(-1)].join('\n')),
    test.step('approve while curl waits', async () => {
      await row(page, 'My first request').click();
      await expect(exactCall(page)).toContainText('"world"');
      await button(page, 'Approve').click();
    }),
  ]);
  const [waited, first, second] = stdout.trim().split(/\n+/).map((line) => JSON.parse(line));
  expect(waited.state).toBe('authorized');
  expect(first.outcome).toBe('granted');
  expect(second.outcome).toBe('already_consumed');
  await expect(pane(page)).toContainText('Outcome unknown');
});
