// A coding agent's call, part by part, and having its routine parts remembered.

import { link } from './support/audit.js';
import { expect, test as plain } from './support/fixtures.js';
import { accept, openDialog } from './support/forms.js';
import { coder } from './support/hook.js';
import { button, card, comment, exactCall, expectReady, notice, openCard, painted, pane, region, scrollOn, tableRow } from './support/queue.js';

const test = plain.extend({ coder });

const COMPOUND = 'cargo test 2>&1 | tail -5 && git commit -am wip && git push';
const RUNS_ANYTHING = "The agent can edit the project's code, and so could then run anything.";
const ARMED = 'Press Ctrl/⌘ Enter to approve and remember';

const parts = (page) => region(page, 'What it does, as its hook reports').getByRole('listitem');
const remember = (page) => button(page, 'Approve and remember');
const offer = (page) => pane(page).getByText(/^Remembering lets/);
const offered = (page) => offer(page).locator('b');
const subjects = async (coder) => (await coder.remembered()).map(({ subject }) => subject).sort();

async function open(page, request) {
  await openCard(page, request);
  await expectReady(page, request);
  return request;
}

async function expectKeysCastNothing(page, site, request) {
  for (const key of ['r', 'Control+Enter']) await page.keyboard.press(key);
  await expect(notice(page)).toHaveText('No vote was cast.');
  expect((await site.admin.reread(request)).votes).toEqual([]);
}

test('the card marks each part, says why it asks, and offers only the routine ones', async ({ page, coder }) => {
  await open(page, await coder.ask(COMPOUND));
  await expect(exactCall(page)).toContainText(COMPOUND);
  await expect(parts(page)).toHaveText([
    /^Asks\s*cargo test.*runs project code/,
    /^Harmless\s*tail -5$/,
    /^Asks\s*git commit -am wip.*(project code|repository)/,
    /^Asks every time\s*git push.*publishes/,
  ]);
  await expect(offered(page)).toHaveText(['cargo test (runs project code)', /^git commit/]);
  await expect(remember(page)).toHaveAccessibleDescription(/^Remembering lets cargo test/);
  await expect(offer(page)).toContainText(`pass in ${coder.repository}, until unused for 30 days. ${RUNS_ANYTHING}`);
});

test('an offer that runs no project code does not say that it does', async ({ page, coder }) => {
  await open(page, await coder.ask('git branch topic'));
  await expect(offered(page)).toHaveText([/^git branch/]);
  await expect(offer(page)).not.toContainText("project's code");
});

const WAYS = {
  'the button': async (page) => {
    await comment(page).fill('routine');
    await remember(page).click();
  },
  'R and Ctrl+Enter': async (page) => {
    await page.keyboard.type('rroutine');
    await expect(pane(page)).toContainText(ARMED);
    await page.keyboard.press('Control+Enter');
  },
};

for (const [way, vote] of Object.entries(WAYS)) {
  test(`after ${way}, what was offered passes in later sessions, and the rest asks`, async ({ page, site, coder }) => {
    const request = await open(page, await coder.ask(COMPOUND));
    await vote(page);
    await expect(notice(page)).toHaveText('Approved Bash for LAPTOP, and remembered it.');
    expect(await request.decision).toBe('allow');
    expect((await site.admin.reread(request)).votes).toMatchObject([{ decision: 'approve', comment: 'routine' }]);
    expect(await subjects(coder)).toEqual(['cargo test', 'git commit']);

    expect(await coder.decide('git commit -m next && cargo test | head -3')).toBe('allow');
    await open(page, await coder.ask(COMPOUND));
    await expect(parts(page)).toHaveText([/^Remembered\s*cargo test/, /^Harmless/, /^Remembered\s*git commit/, /^Asks every time\s*git push/]);
    await expect(remember(page)).toBeHidden();
  });
}

test('a plain approval remembers nothing, even after backing out of R', async ({ page, coder }) => {
  const request = await open(page, await coder.ask('cargo test'));
  await page.keyboard.press('r');
  await expect(pane(page)).toContainText(ARMED);
  for (const key of ['Escape', 'a', 'Control+Enter']) await page.keyboard.press(key);
  await expect(notice(page)).toHaveText('Approved Bash for LAPTOP.');
  expect(await request.decision).toBe('allow');
  expect(await subjects(coder)).toEqual([]);
});

test('nothing is offered for publishing, or along with leaving the sandbox', async ({ page, site, coder }) => {
  for (const [command, beside, marked] of [
    ['git push', {}, [/^Asks every time\s*git push.*publishes/]],
    ['cargo test', { dangerouslyDisableSandbox: true }, [/^Asks every time\s*Leaving the sandbox.*all the user's rights/, /^Asks\s*cargo test/]],
  ]) {
    const request = await open(page, await coder.ask(command, beside));
    await expect(parts(page)).toHaveText(marked);
    await expect(button(page, 'Approve')).toBeEnabled();
    await expect(remember(page)).toBeHidden();
    await expectKeysCastNothing(page, site, request);
  }
});

test('markup in a command stays text, on the card and in what is remembered', async ({ page, coder }) => {
  const markup = '<img src=x alt=planted><i>slanted';
  const planted = page.locator('img[alt=planted], i:has-text("slanted")');
  await open(page, await coder.ask(`echo '${markup}' && make '${markup}'; cat '/srv/${markup}/notes/a.txt'`));
  await expect(parts(page)).toContainText([markup, markup, markup]);
  await expect(offer(page)).toContainText(markup);
  await expect(planted).toHaveCount(0);
  await remember(page).click();
  await expect(notice(page)).toContainText('remembered');

  await page.goto(`/agents/${coder.id}`);
  const dialog = await openDialog(tableRow(region(page, 'Remembered'), markup).first(), 'Revoke');
  await expect(dialog).toContainText(markup);
  await expect(planted).toHaveCount(0);
});

test.describe('while the card is open', () => {
  test('the marks and the offer follow what is remembered and revoked elsewhere', async ({ page, site, coder }) => {
    await open(page, await coder.ask(COMPOUND));
    await expect(offered(page)).toHaveCount(2);
    await coder.remember('cargo test');
    await expect(parts(page)).toHaveText([/^Remembered/, /^Harmless/, /^Asks/, /^Asks/]);
    await expect(offered(page)).toHaveText([/^git commit/]);
    await coder.remember('git commit -m other');
    await expect(remember(page)).toBeHidden();

    const { id } = (await coder.remembered()).find(({ subject }) => subject === 'cargo test');
    await site.admin.call('remembered/revoke', { id });
    await expect(parts(page)).toHaveText([/^Asks/, /^Harmless/, /^Remembered/, /^Asks/]);
    await expect(offered(page)).toHaveText([/^cargo test/]);
    await expect(offer(page)).toContainText(RUNS_ANYTHING);
  });

  test('an R that was pressed for a smaller offer does not remember a larger one', async ({ page, site, coder }) => {
    await coder.remember('cargo test');
    const request = await open(page, await coder.ask('cargo test && git branch topic'));
    await expect(offered(page)).toHaveText([/^git branch/]);
    await page.keyboard.press('r');
    await expect(pane(page)).toContainText(ARMED);
    await site.admin.call('remembered/revoke', { id: (await coder.remembered())[0].id });
    await expect(offered(page)).toHaveCount(2);
    await page.keyboard.press('Control+Enter');
    await expect(notice(page)).toHaveText('No vote was cast.');
    expect((await site.admin.reread(request)).votes).toEqual([]);
    expect(await subjects(coder)).toEqual([]);
  });

  test('a session that turns risky takes the offer away, and an R with it', async ({ page, site, coder }) => {
    const request = await open(page, await coder.ask('cargo test'));
    await page.keyboard.press('r');
    await expect(pane(page)).toContainText(ARMED);
    await coder.api.signal(request.session);
    await expect(card(page)).toContainText(/risky session|session risk/i);
    await expect(remember(page)).toBeHidden();
    await expect.soft(pane(page)).not.toContainText(ARMED);
    await page.keyboard.press('Control+Enter');
    await expect(notice(page)).toHaveText('No vote was cast.');
    expect((await site.admin.reread(request)).votes).toEqual([]);
  });
});

test("the agent's page shows when its hook was heard from and what is remembered, and revokes it", async ({ page, coder }) => {
  const [hook, remembered] = [region(page, 'Hook'), region(page, 'Remembered')];
  await page.goto(`/agents/${coder.id}`);
  await expect(hook).toContainText('Its hook has not been heard from in its latest calls. Run twokey doctor');
  await expect(remembered).toContainText('Nothing.');

  const first = await coder.remember('cargo test && git commit -am wip');
  await expect(hook).toContainText(/last heard from (just now|.* ago)\. Host: claude-code/);
  const tests = tableRow(remembered, 'cargo test');
  await expect(tests).toContainText(`In ${coder.repository}, development`);
  await expect(tests.getByRole('cell')).toContainText(['admin', '0', 'Not yet']);
  await expect(link(tests, 'First request')).toHaveAttribute('href', new RegExp(first.id));
  expect(await coder.decide('cargo test')).toBe('allow');
  await expect(tests.getByRole('cell')).toContainText(['admin', '1', /just now|ago/]);
  await expect(tableRow(remembered, 'git commit')).toContainText('Not yet');

  const dialog = await openDialog(tests, 'Revoke');
  await expect(dialog).toContainText('Calls with cargo test (runs project code) then ask again.');
  await accept(dialog, 'Revoke');
  await expect(remembered.getByRole('rowheader')).toHaveText([/^git commit/]);
  await coder.ask('cargo test');
});

test('an auditor sees what is remembered and cannot revoke it, and an agent without a hook has no such list', async ({ browse, site, coder, agent }) => {
  await coder.remember('cargo test');
  const page = await browse(await site.person('auditor-1', ['auditor']));
  await page.goto(`/agents/${coder.id}`);
  await expect(tableRow(region(page, 'Remembered'), 'cargo test')).toBeVisible();
  await expect(button(region(page, 'Remembered'), 'Revoke')).toHaveCount(0);
  await page.goto(`/agents/${agent.id}`);
  await expect(region(page, 'Grants')).toBeVisible();
  for (const name of ['Hook', 'Remembered']) await expect(region(page, name)).toHaveCount(0);
});

test.describe('on a phone', () => {
  test.use({ viewport: { width: 390, height: 664 }, hasTouch: true, isMobile: true });

  test('the command and the whole offer are in sight before any vote', async ({ page, coder }) => {
    await open(page, await coder.ask(COMPOUND));
    await expect(exactCall(page).getByText(COMPOUND)).toBeInViewport({ ratio: 1 });
    for (const shown of [offer(page), remember(page), button(page, 'Approve')]) await expect(shown).toBeInViewport({ ratio: 0.99 });
    expect(await offer(page).evaluate((text) => text.scrollHeight - text.clientHeight), 'hidden pixels of the offer').toBeLessThanOrEqual(1);
  });

  test('a short command needs no scrolling, whatever the hook adds', async ({ page, coder }) => {
    const request = await open(page, await coder.ask('cargo test'));
    await expect(remember(page)).toBeEnabled();
    await remember(page).tap();
    expect(await request.decision).toBe('allow');
  });

  test('leaving the sandbox has been in sight before it can be approved', async ({ page, coder }) => {
    // Codex says so by the kind of event, and not in the arguments.
    await open(page, await coder.ask('cargo test', { host: 'codex', hook_event_name: 'PermissionRequest' }));
    const leaving = card(page).getByText('Leaving the sandbox').first();
    await expect(leaving).toBeAttached();
    await painted(page);
    if (await button(page, 'Approve').isDisabled()) await scrollOn(page);
    await expect(button(page, 'Approve')).toBeEnabled();
    await expect(leaving).toBeInViewport();
  });

  test('remembering waits for the end of a tall command', async ({ page, site, coder }) => {
    const lines = Array.from({ length: 20 }, (_, line) => `echo step ${line}`);
    const request = await open(page, await coder.ask([...lines, 'cargo test --release'].join('\n')));
    await expect(pane(page)).toContainText('See all that will run before you approve.');
    await expect(exactCall(page).getByText('cargo test --release')).not.toBeInViewport();
    await expectKeysCastNothing(page, site, request);
    await scrollOn(page, () => expect(remember(page)).toBeDisabled());
    await remember(page).tap();
    expect(await request.decision).toBe('allow');
    expect(await subjects(coder)).toEqual(['cargo test']);
  });
});
