import { expect, test } from './support/fixtures.js';
import { field, openDialog } from './support/forms.js';
import { button, card, claims, comment, exactCall, fact, list, notice, openCard, openQueue, pane, row, rows, section, view } from './support/queue.js';

test('rows and cards say what is asked, and what is not declared', async ({ page, agent }) => {
  const call = {
    arguments: { script: 'cd shop\nmake refund' },
    mutation_verb: 'POST',
    egress_target: 'pay.example.com',
    secret_scope: 'payments:write',
  };
  await agent.ask('single', { summary: 'Refund order 7', call });
  await agent.ask('single', { call: { arguments: { order: 'A-1234' } } });
  await openQueue(page);

  const declared = row(page, 'Refund order 7');
  for (const text of ['POST', 'pay.example.com', 'Medium', 'SHOP_BOT · single', /expires in \d:\d\d/]) {
    await expect(declared).toContainText(text);
  }
  await declared.click();
  await expect(card(page)).toContainText('unverified: “Refund order 7”');
  await expect(fact(card(page), 'Secret scope')).toHaveText('payments:write');
  await expect(fact(card(page), 'Asked with key')).toHaveText('test key');
  await expect(page.getByRole('region', { name: 'Why it is waiting' })).toContainText("a person's approval");
  expect(await fact(exactCall(page), 'script').innerText()).toBe('cd shop\nmake refund');

  const bare = row(page, /^order=A-1234.*no summary/);
  await expect(bare).toContainText('verb and target not declared');
  await bare.click();
  for (const term of ['Mutation verb', 'Egress target', 'Secret scope']) {
    await expect(fact(card(page), term)).toHaveText('not declared');
  }
});

test("views, their counts and the tab's title follow the requests", async ({ page, site, agent }) => {
  const other = await site.person('operator-2');
  await openQueue(page);
  await expect(page).toHaveTitle('Queue · Twokey');

  await agent.ask('single', { summary: 'Fresh' });
  await other.vote(await agent.ask('dual', { summary: 'Half by another' }), 'approve');
  await site.admin.vote(await agent.ask('dual', { summary: 'Half by me' }), 'approve');
  const manual = await agent.ask('manual', { summary: 'Approved twice' });
  for (const person of [other, site.admin]) await person.vote(manual, 'approve');
  await other.vote(await agent.ask('single', { summary: 'Refused' }), 'deny');
  await expect(page).toHaveTitle('(3) Queue · Twokey');

  for (const [name, summaries] of [
    ['Second approval', ['Half by another', 'Half by me']],
    ['Needs me', ['Fresh', 'Half by another']],
    ['All', ['Fresh', 'Half by another', 'Half by me', 'Approved twice']],
    ['By hand', ['Approved twice']],
  ]) {
    await view(page, name).click();
    await expect(claims(page)).toHaveText(summaries);
    await expect(view(page, name)).toHaveText(`${name} ${summaries.length}`);
  }
  await view(page, 'History').click();
  await expect(rows(page)).toHaveCount(5);
  await expect(rows(page).first()).toContainText('Denied by operator-2');
});

test("the tab's title keeps up after moving to another page", async ({ page, agent }) => {
  await openQueue(page);
  await section(page, 'Agents').click();
  await expect(page).toHaveTitle('Agents · Twokey');
  await agent.ask('single');
  await expect(page).toHaveTitle('(1) Agents · Twokey');
});

test("the countdown runs by the server's clock, and can be extended", async ({ page, agent }) => {
  await page.addInitScript(() => {
    const [Real, ahead] = [Date, 3 * 3600_000];
    globalThis.Date = class extends Real {
      constructor(...parts) {
        super(...(parts.length ? parts : [Real.now() + ahead]));
      }
      static now = () => Real.now() + ahead;
    };
  });
  const request = await agent.ask('single', { ttl_seconds: 600 });
  await openCard(page, request);

  const countdown = fact(card(page), 'Expires in').getByRole('time');
  const drift = async ({ expires_at }) => {
    const [minutes, seconds] = (await countdown.innerText()).split(':').map(Number);
    return Math.abs(minutes * 60 + seconds - (Date.parse(expires_at) - Date.now()) / 1000);
  };
  await expect.poll(() => drift(request)).toBeLessThan(5);
  await expect(countdown).not.toHaveText(await countdown.innerText());

  await button(page, 'Extend').click();
  await button(page, 'By 10 minutes').click();
  await expect(notice(page)).toHaveText('Extended.');
  const extended = await agent.reread(request);
  expect(Date.parse(extended.expires_at) - Date.parse(request.expires_at)).toBe(600_000);
  await expect.poll(() => drift(extended)).toBeLessThan(5);
});

test('rows never move under the pointer', async ({ page, site, agent }) => {
  const [first] = await agent.askEach('First', 'Second', 'Third');
  await openQueue(page);
  await row(page, 'Second').hover();
  const place = await row(page, 'Second').boundingBox();

  await agent.ask('single', { summary: 'Urgent', ttl_seconds: 500 });
  await site.admin.vote(first, 'deny');
  await expect(button(page, '1 new request. Show')).toBeVisible();
  await expect(row(page, 'First')).toContainText('Denied by admin');
  // The list also settles with each second of its clock.
  const countdown = row(page, 'Second').getByRole('time');
  await expect(countdown).not.toHaveText(await countdown.innerText());
  await expect(claims(page)).toHaveText(['First', 'Second', 'Third']);
  expect(await row(page, 'Second').boundingBox()).toEqual(place);

  await page.getByRole('heading', { name: 'Queue' }).hover();
  await expect(rows(page).first()).toContainText('Urgent');
});

test("a denial's comment reaches the waiting agent", async ({ page, agent }) => {
  const request = await agent.ask('single');
  await openCard(page, request);
  await comment(page).fill('Ask the customer first');
  // News must not wipe what is being typed.
  await agent.ask('single', { summary: 'Another' });
  await expect(row(page, 'Another')).toBeVisible();

  const [answer] = await Promise.all([
    agent.call('requests/wait', { id: request.id, timeout_seconds: 60 }),
    button(page, 'Deny').click(),
  ]);
  expect(answer).toMatchObject({ state: 'denied', reason: expect.stringContaining('Ask the customer first') });
  await expect(pane(page)).toContainText('The agent has been told not to run it.');
});

test('bulk deny denies the ticked requests and no other', async ({ page, agent }) => {
  const [first, second, third] = await agent.askEach('First', 'Second', 'Third');
  await openQueue(page);
  await button(page, 'Select').click();
  await button(page, 'Select all').click();
  await page.getByRole('checkbox', { name: 'Select: Second' }).uncheck();
  await expect(list(page)).toContainText('2 selected');

  const dialog = await openDialog(page, 'Deny selected');
  const late = await agent.ask('single');
  await expect(page).toHaveTitle(/^\(4\)/);
  await field(dialog, 'Comment, sent to the agents').fill('A runaway loop');
  await button(dialog, 'Deny').click();
  await expect(notice(page)).toHaveText('Denied 2 requests.');
  for (const request of [first, third]) {
    expect(await agent.reread(request)).toMatchObject({ state: 'denied', reason: expect.stringContaining('runaway') });
  }
  for (const request of [second, late]) expect(await agent.stateOf(request)).toBe('pending_approval');
});

test('an extension that is cut short says so', async ({ page, site }) => {
  const request = await (await site.agent()).ask('single', { max_ttl_seconds: 420 });
  await openCard(page, request);
  await button(page, 'Extend').click();
  await page.getByRole('button', { name: /^By 10/ }).click();
  await expect(notice(page)).toContainText('Extended by only 2 min');
});

test('an empty queue shows how to send a request only until there has been one', async ({ page, site, agent }) => {
  await openQueue(page);
  const tutorial = page.getByRole('heading', { name: 'Send a request' });
  await expect(tutorial).toBeVisible();
  await site.admin.vote(await agent.ask('single'), 'deny');
  await expect(pane(page)).toContainText('Requests appear here as they arrive.');
  await expect(tutorial).toBeHidden();
});
