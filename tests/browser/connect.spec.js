import { execFile } from 'node:child_process';
import { dirname } from 'node:path';
import { promisify } from 'node:util';
import { expect, test } from './support/fixtures.js';
import { button, exactCall, expectLive, openCard, region, row } from './support/queue.js';

test("the Connect tab's commands bring a real command before a person", async ({ page, site }) => {
  await page.goto('/agents/new');
  await expect(button(page, 'Create agent')).toBeEnabled();
  await page.getByLabel('Code', { exact: true }).fill('CODER');
  await page.getByLabel('Name', { exact: true }).fill('Coder');
  await page.getByRole('radio', { name: /^coding-agent/ }).check();
  await expect(page.getByLabel('For these tools')).toBeHidden();
  await button(page, 'Create agent').click();
  await expect(page.getByRole('heading', { level: 1 })).toHaveText('CODER is ready');
  const key = await page.locator('.copyable pre').first().textContent();
  await page.getByRole('link', { name: 'connect it' }).click();

  const commands = async (title) => region(page, title).locator('pre').textContent();
  const script = [await commands('First, in your terminal'), await commands('A script, cron or CI')];
  for (const setting of [site.origin, `TWOKEY_KEY=${key}`]) expect(script[0]).toContain(setting);
  await page.getByRole('link', { name: /^Queue/ }).click();
  await expectLive(page);
  const env = { PATH: `${dirname(process.env.TWOKEY_TEST_BINARY)}:${process.env.PATH}`, HOME: test.info().outputDir };
  const running = promisify(execFile)('bash', ['-ec', script.join('\n')], { env, timeout: 90_000 });
  await row(page, 'Say hello').click();
  await expect(exactCall(page).getByRole('group', { name: 'command' })).toHaveText('$echo hello');
  await button(page, 'Approve').click();
  expect((await running).stdout).toMatch(/All is well\.\nhello\n$/);
});

test('an edit shows as a diff, with its other arguments and its text as text', async ({ page, agent }) => {
  const edit = { file_path: 'a.js', old_string: 'keep\n<b>old</b>', new_string: 'keep\nnew\u202e', replace_all: true };
  await openCard(page, await agent.ask('single', { call: { arguments: edit } }));

  const lines = exactCall(page).getByRole('group', { name: 'old_string and new_string' }).locator('> div');
  await expect(lines).toHaveText(['keep', '−removed: <b>old</b>', '+added: newU+202E']);
  await expect(exactCall(page).getByRole('term')).toHaveText(['file_path', 'replace_all']);
});

test("a new agent's key leaves its page once it is revoked", async ({ page, site }) => {
  await page.goto('/agents/new');
  await expect(button(page, 'Create agent')).toBeEnabled();
  await page.getByLabel('Code', { exact: true }).fill('CODER');
  await page.getByLabel('Name', { exact: true }).fill('Coder');
  await page.getByRole('radio', { name: /^coding-agent/ }).check();
  await button(page, 'Create agent').click();
  await expect(page.getByText('Copy the key now.')).toBeVisible();

  const [agent] = (await site.admin.call('agents/list', {})).items;
  const [key] = (await site.admin.call('keys/list', { agent_id: agent.id })).items;
  await site.admin.call('keys/revoke', { key_id: key.id });
  await expect(page.getByText('Its key has been revoked.')).toBeVisible();
  await expect(page.locator('.copyable')).toHaveCount(0);
});
