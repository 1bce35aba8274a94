import { execFile } from 'node:child_process';
import { mkdirSync, readFileSync, symlinkSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { promisify } from 'node:util';
import { expect, test } from './support/fixtures.js';
import { expectMistake, field, setUp, submitAgent } from './support/forms.js';
import { button, exactCall, expectLive, notice, pane, row, section } from './support/queue.js';
import { enterCode } from './support/team.js';

test.use({ hasAdmin: false });

const bash = (script, { cwd, ...variables } = {}) =>
  promisify(execFile)('bash', ['-ec', script], { cwd, env: { PATH: process.env.PATH, ...variables }, timeout: 90_000 });

const README = readFileSync(new URL('../../README.md', import.meta.url), 'utf8');
const WALK = README.match(/^## The first approval\n([^]*?)^## /m)[1];

/** A button or choice, which the README must name too. */
function named(label) {
  expect(WALK).toContain(`**${label}**`);
  return label;
}

async function setUpLink(server) {
  await expect.poll(() => server.output).toMatch(/\/setup\?token=\S+\n/);
  return server.output.match(/http\S+\/setup\?token=\S+/)[0];
}

test("the README's steps lead to an approved command and a working hook", async ({ server, browse }) => {
  const [login, exec, hook] = [...WALK.matchAll(/```sh\n([^]*?)```/g)].map(([, commands]) => commands);
  const [HOME, cwd] = ['home', 'home/clone'].map((folder) => test.info().outputPath(folder));
  mkdirSync(join(cwd, 'target/release'), { recursive: true });
  symlinkSync(resolve(process.env.TWOKEY_TEST_BINARY), join(cwd, 'target/release/twokey'));

  const page = await browse();
  await page.goto(await setUpLink(server));
  await setUp(page, 'operator-1');
  await expect(pane(page)).toContainText(`twokey login ${server.origin}`);
  const terminal = bash(login.replace('http://127.0.0.1:7420', server.origin) + exec + hook, { cwd, HOME });
  let shown = '';
  terminal.child.stdout.on('data', (text) => (shown += text));
  await expect.poll(() => shown).toContain('Waiting for you');
  await page.goto(shown.match(/http\S+/)[0]);
  await enterCode(page, shown.match(/[A-Z]{4}-[A-Z]{4}/)[0]);
  await button(page, named('Confirm this computer')).click();
  await expect(page.getByRole('main')).toContainText('Confirmed.');
  await section(page, named('Queue')).click();
  await expectLive(page);

  async function approving(text, running) {
    const approve = async () => {
      await row(page, text).click();
      await expect(exactCall(page)).toContainText(text);
      await button(page, named('Approve')).click();
    };
    return (await Promise.all([running, approve()]))[0].stdout;
  }
  const printed = await approving('echo hello', terminal);
  expect(printed).toMatch(/\nhello\n[^]*Claude Code: protected[^]*All is well\.\n$/);

  // As the host would call it: with no variable of Twokey's.
  const { command } = JSON.parse(readFileSync(join(HOME, '.claude/settings.json'))).hooks.PreToolUse[0].hooks[0];
  const ask = (tool_name, tool_input) => {
    const event = { hook_event_name: 'PreToolUse', session_id: 'chat', tool_use_id: tool_name, cwd, tool_name, tool_input };
    return bash(`${command} <<<"$EVENT"`, { cwd, HOME, EVENT: JSON.stringify(event) });
  };
  const decision = (answer) => JSON.parse(answer).hookSpecificOutput.permissionDecision;
  expect(decision((await ask('Read', { file_path: 'README.md' })).stdout)).toBe('allow');
  expect(decision(await approving('make deploy', ask('Bash', { command: 'make deploy' })))).toBe('allow');
});

test('the forms point at mistakes, and the offered curl commands consume an approval once', async ({ server, browse, errors }) => {
  errors.allowFailed('/api/console/enlist', 400);
  const page = await browse();
  await page.context().grantPermissions(['clipboard-read', 'clipboard-write']);

  await test.step('set up', async () => {
    await page.goto('/');
    await expect(page.getByText('Open the set-up link')).toBeVisible();
    await page.goto(await setUpLink(server));
    await setUp(page, 'operator-1', 'a slip of the finger');
    await expectMistake(field(page, 'Repeat it'), /differs/);
    await setUp(page, 'operator-1');
    await expectLive(page);
  });

  await test.step('add an agent from a template', async () => {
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
