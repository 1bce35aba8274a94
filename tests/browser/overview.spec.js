import { expect, test } from './support/fixtures.js';
import { fact, openQueue, region, section } from './support/queue.js';
import { FREE } from './support/site.js';

const OUTCOMES = { 'Allowed by policy': 5, Approved: 2, 'Denied by a person': 1, 'Denied by policy': 5, 'Expired or cancelled': 1 };

const sum = (numbers) => numbers.reduce((total, number) => total + Number(number), 0);

async function repeat(times, action) {
  for (let done = 0; done < times; done++) await action();
}

test('the overview counts requests as they settle, in each period', async ({ page, site, agent }) => {
  const outcomes = region(page, 'Requests by outcome');
  const bars = (name) => region(page, name).getByRole('listitem');
  await openQueue(page);
  await section(page, 'Overview').click();
  await expect(page.getByText('No request has been settled in this period.')).toBeVisible();

  const other = await site.agent('MAIL_BOT');
  await site.grant(agent, { tool: 'free', ...FREE });
  await repeat(5, () => agent.ask('free'));
  for (const vote of ['approve', 'approve', 'deny']) await site.admin.vote(await agent.ask('single'), vote);
  await repeat(3, () => other.ask('ungranted'));
  await repeat(2, () => agent.ask('drop_database'));
  await agent.call('requests/cancel', { id: (await agent.ask('single')).id });
  const pending = await agent.ask('single');

  for (const [name, count] of Object.entries(OUTCOMES)) await expect(fact(outcomes, name)).toHaveText(String(count));
  await expect(bars('Busiest agents')).toHaveText([/^SHOP_BOT\s*11$/, /^MAIL_BOT\s*3$/]);
  await expect(bars('Top denial reasons')).toHaveText([/^No grant\s*3$/, /^Prohibited tool\s*2$/, /^Denied by a person\s*1$/]);
  expect(sum(await bars('Time to decision').locator('b').allTextContents())).toBe(3);
  const widths = await bars('Top denial reasons').locator('rect').evaluateAll((all) => all.map((bar) => bar.getBBox().width));
  expect(widths.map((width) => Math.round((3 * width) / widths[0]))).toEqual([3, 2, 1]);

  const numbers = outcomes.locator('tbody tr');
  for (const [period, slots] of [['7 days', 7], ['30 days', 30], ['24 hours', 24]]) {
    const link = page.getByRole('navigation', { name: 'Period' }).getByRole('link', { name: period });
    await link.click();
    await expect(link).toHaveAttribute('aria-current', 'true');
    await expect(numbers).toHaveCount(slots);
    expect(sum(await numbers.locator('td').allTextContents())).toBe(14);
    const heights = (kind) =>
      outcomes.locator(`rect.${kind}`).evaluateAll((all) => all.map((part) => part.getBBox().height));
    expect(sum(await heights('allowed')) / sum(await heights('approved'))).toBeCloseTo(5 / 2, 1);
  }

  await outcomes.getByText('Show the numbers').click();
  await site.admin.vote(pending, 'approve');
  await expect(fact(outcomes, 'Approved')).toHaveText('3');
  await expect(numbers.last(), 'the numbers stay open through an update').toBeVisible();

  await bars('Busiest agents').getByRole('link', { name: 'MAIL_BOT' }).click();
  await expect(page).toHaveURL(`/agents/${other.id}`);
});

test('a blocked session shows before anything has settled, and then the share that needed a person', async ({ page, site }) => {
  const agent = await site.agent();
  await agent.call('sessions/signal', { session: 'chat', kind: 'prompt_injection', severity: 'high' });
  await page.goto('/overview');
  await expect(page.getByRole('region', { name: 'Risky sessions' })).toContainText('Blocks1');
  await agent.ask('unknown');
  await agent.call('requests/cancel', { id: (await agent.ask('single')).id });
  await page.reload();
  await expect(page.getByText('1 of 2 needed a person (50.0%)')).toBeVisible();
});
