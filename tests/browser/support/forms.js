// One helper for each form, so that a change to a form is a change in one place.

import { expect } from '@playwright/test';
import { button } from './queue.js';
import { PASSWORD } from './site.js';

export const field = (scope, label) => scope.getByLabel(label, { exact: true });

export async function openDialog(scope, label) {
  await button(scope, label).click();
  const dialog = (scope.page?.() ?? scope).getByRole('dialog');
  await expect(dialog).toBeVisible();
  return dialog;
}

export async function expectMistake(control, message) {
  await expect(control).toHaveAttribute('aria-invalid', 'true');
  await expect(control).toBeFocused();
  await expect(control).toHaveAccessibleDescription(message);
}

export async function signIn(page, username, password = PASSWORD) {
  await field(page, 'Username').fill(username);
  await field(page, 'Password').fill(password);
  await button(page, 'Sign in').click();
}

export async function setUp(page, username, again = PASSWORD) {
  await field(page, 'Username').fill(username);
  await field(page, 'Password').fill(PASSWORD);
  await field(page, 'Repeat it').fill(again);
  await button(page, 'Create account').click();
}

export async function submitAgent(page, { code, name = 'Billing assistant', purpose = 'Refunds orders' }) {
  await field(page, 'Code').fill(code);
  await field(page, 'Name').fill(name);
  await field(page, 'Purpose').fill(purpose);
  await button(page, 'Create agent').click();
}

export async function submitPerson(dialog, { username, password = PASSWORD, roles = ['Operator'] }) {
  await field(dialog, 'Username').fill(username);
  await field(dialog, 'Password').fill(password);
  for (const role of ['Admin', 'Operator', 'Auditor']) {
    await dialog.getByRole('checkbox', { name: new RegExp(`^${role}`) }).setChecked(roles.includes(role));
  }
  await button(dialog, 'Create account').click();
}

export async function submitGrant(dialog, { tool, risk = 'Medium', after }) {
  await field(dialog, 'Tool').fill(tool);
  await field(dialog, 'Risk').selectOption({ label: risk });
  if (after) await dialog.getByRole('radio', { name: after }).check();
  await button(dialog, 'Grant').click();
}

/** Opens a dialog, and accepts it as it is. */
export async function confirm(scope, label, action = label) {
  const dialog = await openDialog(scope, label);
  await button(dialog, action).click();
  await expect(dialog).toBeHidden();
}
