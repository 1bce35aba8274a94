import { expect, test } from './support/fixtures.js';
import { accept, openDialog } from './support/forms.js';
import { button, expectReady, list, notice, openCard, openQueue, row } from './support/queue.js';

test('a row that has left the view cannot be ticked, and bulk deny spares it', async ({ page, site, agent }) => {
  await site.person('operator-2');
  const [approved, ticked] = [await agent.ask('dual', { summary: 'Approved here' }), await agent.ask('dual', { summary: 'Ticked first' })];
  const [other] = await agent.askEach('Other');
  await openCard(page, approved);
  await expectReady(page, approved);
  await button(page, 'Give first approval').click();
  await expect(row(page, 'Approved here')).toContainText('1 of 2');

  await page.keyboard.press('x');
  await expect(list(page)).toContainText('0 selected');
  await button(page, 'Select all').click();
  await expect(list(page)).toContainText('2 selected');
  await expect(row(page, 'Approved here').getByRole('checkbox')).toBeDisabled();

  // This one leaves with its tick.
  await site.admin.vote(ticked, 'approve');
  await expect(list(page)).toContainText('1 selected');
  await accept(await openDialog(page, 'Deny selected'), 'Deny');
  await expect(notice(page)).toHaveText('Denied 1 request.');
  const states = await Promise.all([approved, ticked, other].map((request) => agent.stateOf(request)));
  expect(states).toEqual(['pending_approval', 'pending_approval', 'denied']);
});

/** Whether `text` is drawn in `element`, whole, and clear of any ellipsis. */
function isLegible(element, text) {
  const nodes = document.createTreeWalker(element, NodeFilter.SHOW_TEXT);
  while (nodes.nextNode() && !nodes.currentNode.data.includes(text));
  const [node, range] = [nodes.currentNode, new Range()];
  range.setStart(node, node.data.indexOf(text));
  range.setEnd(node, node.data.indexOf(text) + text.length);
  const drawn = range.getBoundingClientRect();
  for (let box = node.parentElement; box !== element; box = box.parentElement) {
    const [{ left, right }, { overflowX, direction }] = [box.getBoundingClientRect(), getComputedStyle(box)];
    const ellipsis = box.scrollWidth > box.clientWidth ? drawn.width / text.length : 0;
    const [from, to] = direction === 'rtl' ? [left + ellipsis, right] : [left, right - ellipsis];
    if (overflowX !== 'visible' && (drawn.left < from - 1 || drawn.right > to + 1)) return false;
  }
  return true;
}

const HOST = 'api.stripe.com.internal.gateway.payments.region-1.evil.example';
const PATH = `/v1/${'charges/'.repeat(12)}`;
const TARGETS = [
  HOST,
  `${HOST}${PATH}`,
  `https://${HOST}/x`,
  `https://${HOST}${PATH}`,
  `https://${HOST}?next=${PATH}`,
  `https://api.stripe.com@${HOST}:8443/x`,
  `https://evil.example${PATH}`,
  `https://evil.example#.${'api.stripe.com.'.repeat(6)}`,
];

for (const viewport of [{ width: 1440, height: 900 }, { width: 390, height: 664 }]) {
  test(`a row shows the end of its target's host, ${viewport.width} px wide`, async ({ page, agent }) => {
    for (const [place, egress_target] of TARGETS.entries()) {
      await agent.ask('single', { summary: `Target ${place}`, call: { mutation_verb: 'POST', egress_target } });
    }
    await page.setViewportSize(viewport);
    await openQueue(page);
    for (const [place, target] of TARGETS.entries()) {
      expect.soft(await row(page, `Target ${place}`).evaluate(isLegible, 'evil.example'), target).toBe(true);
    }
  });
}
