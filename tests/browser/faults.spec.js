// Faults that approval screens are known for: what a person sees must be what they approve.

import { expect, test } from './support/fixtures.js';
import { button, card, exactCall, fact, openCard, openQueue, pane, row, rows, view } from './support/queue.js';

/** The server and the browser each render a card, so `check` runs on both. */
async function inBothRenderings(page, request, check) {
  await test.step('rendered by the server', async () => {
    await openCard(page, request);
    await check();
  });
  await test.step('rendered by the browser', async () => {
    await view(page, 'All').click();
    await expect(card(page)).toBeHidden();
    await rows(page).locator(`[href*="${request.id}"][href*="view=all"]`).click();
    await expect(card(page)).toBeVisible();
    await check();
  });
}

/** A request with `text` in each field that an agent can fill freely. */
const askWithEverywhere = (agent, text) =>
  agent.ask('single', {
    summary: text,
    call: { arguments: { [text]: [text] }, mutation_verb: text, egress_target: text, secret_scope: text },
    evidence: [{ path: text, content: text }],
  });

test('a late click on an expired card approves nothing', async ({ page, site, agent, errors }) => {
  errors.allowFailed('/requests/vote', 409);
  await openQueue(page, '/?view=history');
  const late = await agent.ask('single', { summary: 'Too late', ttl_seconds: 3 });
  // The card stays as it was, as on a connection that has stalled.
  const stale = await site.admin.call('/api/console/card', { id: late.id });
  await page.route('**/api/console/card', (route) => route.fulfill({ json: stale }));
  await row(page, 'Too late').click();
  await expect.poll(() => agent.stateOf(late)).toBe('expired');
  const next = await agent.ask('single');

  await button(page, 'Approve').click();
  await expect(pane(page).getByRole('alert')).toContainText('Expired');
  expect(await agent.reread(late)).toMatchObject({ state: 'expired', votes: [] });
  expect(await agent.reread(next)).toMatchObject({ state: 'pending_approval', votes: [] });
});

test('a card that expires while open gives way to no other', async ({ page, agent }) => {
  await openCard(page, await agent.ask('single', { summary: 'Too late', ttl_seconds: 3 }));
  await expect(pane(page)).toContainText('Expired. The agent would have to ask again.');
  await agent.ask('single', { summary: 'The next one' });
  await expect(row(page, 'The next one')).toBeVisible();
  await expect(card(page)).toContainText('Too late');
  await expect(button(page, 'Approve')).toHaveCount(0);
});

test('what the summary leaves out is on the card and in the hash', async ({ page, agent }) => {
  const told = { command: 'echo hi' };
  const call = { arguments: { ...told, env: { LD_PRELOAD: 'hook.so' } } };
  const request = await agent.ask('single', { summary: 'echo hi', call });
  await openCard(page, request);
  await expect(fact(exactCall(page), 'LD_PRELOAD')).toHaveText('"hook.so"');
  await expect(exactCall(page).getByTitle(request.request_hash)).toBeVisible();

  const [vote] = await Promise.all([page.waitForResponse('**/requests/vote'), button(page, 'Approve').click()]);
  expect(vote.request().postDataJSON().request_hash).toBe(request.request_hash);
  expect(await agent.consume(request, { ...request.call, arguments: told })).toBe('request_mismatch');
  expect(await agent.consume(request)).toBe('granted');
});

test('a call that is cut short cannot be approved until all is shown', async ({ page, agent }) => {
  const call = { arguments: { script: `${'x'.repeat(5000)}${'\n'.repeat(200)}MARKER` } };
  const request = await agent.ask('single', { call });
  await openCard(page, request);
  await expect(exactCall(page)).toContainText('There is more');
  await expect(button(page, 'Deny')).toBeEnabled();
  await expect(button(page, 'Approve')).toBeDisabled();
  await page.keyboard.press('a');
  await page.keyboard.press('Control+Enter');

  await button(exactCall(page), 'Show more').click();
  const marker = exactCall(page).getByText('MARKER');
  await marker.scrollIntoViewIfNeeded();
  await expect(marker).toBeInViewport();
  expect(await agent.stateOf(request)).toBe('pending_approval');
  await button(page, 'Approve').click();
  await expect.poll(() => agent.stateOf(request)).toBe('authorized');
});

test('invisible characters are spelled out in each field', async ({ page, agent }) => {
  const request = await askWithEverywhere(agent, 'a\u202eb\u200bc\u{e0041}d\u001be');
  const spelled = 'aU+202EbU+200BcU+E0041dU+001Be';
  await inBothRenderings(page, request, async () => {
    await card(page).getByText('Attached by the agent').click();
    for (const term of ['Mutation verb', 'Egress target', 'Secret scope']) {
      await expect(fact(card(page), term)).toHaveText(spelled);
    }
    await expect(card(page)).toContainText(`unverified: “${spelled}”`);
    await expect(exactCall(page).getByText(spelled)).toHaveCount(2);
    await expect(card(page).locator('details').getByText(spelled)).toHaveCount(2);
    await expect(rows(page).getByText(spelled)).toHaveCount(4);
    await expect(card(page)).toContainText(/\d+ invisible characters/);
    // eslint-disable-next-line no-control-regex -- the escape character must not reach the page
    expect(await page.getByRole('main').textContent()).not.toMatch(/[\u202e\u200b\u{e0041}\u001b]/u);
  });
});

test('a Cyrillic letter in a host is flagged in each field', async ({ page, agent }) => {
  const request = await askWithEverywhere(agent, 'p\u0430y.example.com');
  await inBothRenderings(page, request, async () => {
    for (const term of ['Mutation verb', 'Egress target', 'Secret scope']) {
      await expect(fact(card(page), term).getByTitle('U+0430')).toBeVisible();
    }
    await expect(exactCall(page).getByTitle('U+0430')).toHaveCount(2);
    await expect(rows(page).getByTitle('U+0430')).toHaveCount(5);
    await expect(card(page)).toContainText(/look-alike characters in the summary.*the egress target/);
  });
});

test('ordinary Chinese, Arabic and emoji are left alone', async ({ page, agent }) => {
  const text = '退还订单的款项 استرداد المبلغ 👩\u200d💻 ❤\ufe0f';
  const request = await agent.ask('single', { summary: text, call: { arguments: { note: text } } });
  await inBothRenderings(page, request, async () => {
    expect(await fact(exactCall(page), 'note').textContent()).toBe(`"${text}"`);
    expect(await rows(page).textContent()).toContain(text);
    await expect(page.getByRole('mark')).toHaveCount(0);
    await expect(card(page)).not.toContainText(/invisible|look-alike/);
  });
});

test("markup in an agent's text stays text", async ({ page, agent }) => {
  const text = `</script><img src=x alt=planted><a href="/planted">&amp;</a><!--<script>'"`;
  const request = await askWithEverywhere(agent, text);
  await inBothRenderings(page, request, async () => {
    await card(page).getByText('Attached by the agent').click();
    await expect(card(page).getByText(text, { exact: true })).toHaveCount(8);
    // A row shortens a long verb.
    await expect(rows(page).getByText(text.slice(0, 20))).toHaveCount(4);
    await expect(page.locator('[alt=planted], [href="/planted"]')).toHaveCount(0);
  });
});

test('64-bit integers are shown digit for digit', async ({ page, agent }) => {
  const numbers = { odd: '9007199254740993', least: '-9223372036854775808', most: '18446744073709551615' };
  // Written out by hand, since JavaScript's numbers would round them.
  const members = Object.entries(numbers).map(([name, digits]) => `"${name}":${digits}`);
  const call = `{"tool":"single","arguments":{${members}}}`;
  const request = await agent.call('requests/create', `{"call":${call}}`);
  await inBothRenderings(page, request, async () => {
    for (const [name, digits] of Object.entries(numbers)) await expect(fact(exactCall(page), name)).toHaveText(digits);
  });

  await button(page, 'Approve').click();
  await expect(pane(page)).toContainText('The agent may now run this call');
  expect(await agent.call('requests/consume', `{"id":"${request.id}","call":${call}}`)).toMatchObject({ outcome: 'granted' });
});
