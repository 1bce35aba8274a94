// A browser reads a half-filled date or number as empty, which must not pass for "no limit".

import { events, openAudit, whatIf } from './support/audit.js';
import { expect, test } from './support/fixtures.js';
import { accept, expectMistake, field, inHours, openDialog } from './support/forms.js';
import { button, openCard, tableRow } from './support/queue.js';
import { SOURCED } from './support/site.js';

test.use({ locale: 'en-US' });

const WHOLE_DATE = /whole date and time/;

/** Types a day, and leaves out the time. */
async function typeDayOnly(control) {
  await control.pressSequentially('01012099');
  await expect(control).toHaveJSProperty('validity.badInput', true);
}

const EXPIRIES = [
  { what: 'key', open: 'Create key', name: 'Name', label: 'Expires', action: 'Create' },
  { what: 'token', path: '/account', open: 'Create token', name: 'Name', label: 'Expires', action: 'Create' },
  { what: 'grant', open: 'Add grant', name: 'Tool', folded: 'Expiry and time limits', label: 'The grant expires', action: 'Grant' },
];

for (const { what, path, open, name, folded, label, action } of EXPIRIES) {
  test(`an expiry without a time makes no ${what}`, async ({ page, agent }) => {
    await page.goto(path ?? `/agents/${agent.id}`);
    const dialog = await openDialog(page, open);
    await field(dialog, name).fill('fleeting');
    if (folded) await dialog.getByText(folded).click();
    await typeDayOnly(field(dialog, label));
    if (folded) {
      await button(dialog, 'Try on past requests').click();
      await expect(whatIf(dialog)).toContainText(WHOLE_DATE);
      await dialog.getByText(folded).click();
    }
    for (let round = 0; round < 2; round++) {
      await button(dialog, action).click();
      await expectMistake(field(dialog, label), WHOLE_DATE);
    }

    await field(dialog, label).fill(inHours(5.5));
    await accept(dialog, action);
    await expect(tableRow(page, 'fleeting')).toHaveText([/in 5 hours/]);
  });
}

test('Audit refuses a From or an Until without a time', async ({ page, agent }) => {
  await agent.ask('single');
  for (const label of ['From', 'Until']) {
    await openAudit(page);
    await page.getByText('Tool, session, time and more').click();
    await field(page, 'Search').fill('nothing like it');
    await typeDayOnly(field(page, label));
    await button(page, 'Filter').click();
    await expectMistake(field(page, label), WHOLE_DATE);
    await expect(page).toHaveURL('/audit');
    await expect(events(page).first()).toContainText('Asked for single');
  }
});

test('"2-" as the uses of an allowance approves and allows nothing', async ({ page, agent }) => {
  const request = await agent.ask('single', SOURCED);
  await openCard(page, request);
  const dialog = await openDialog(page, 'Allow for this session…');
  const uses = field(dialog, 'At most, times');
  await uses.pressSequentially('2-');
  await expect(dialog).not.toContainText('any number of times');
  await button(dialog, 'Approve and allow').click();
  await expectMistake(uses, /whole number/);
  expect(await agent.stateOf(request)).toBe('pending_approval');

  await uses.fill('2');
  await expect(dialog).toContainText('at most 2 times');
  await accept(dialog, 'Approve and allow');
  expect((await agent.call('sessions/get', { session: SOURCED.session })).allowances).toMatchObject([{ max_uses: 2 }]);
});
