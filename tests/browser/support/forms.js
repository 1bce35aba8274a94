// One helper for each form, so that a change to a form is a change in one place.

import { expect } from '@playwright/test';
import { button, region } from './queue.js';
import { PASSWORD } from './site.js';

export const field = (scope, label) => scope.getByLabel(label, { exact: true });

export const radio = (scope, label) => scope.getByRole('radio', { name: new RegExp(`^${label}`) });
export const checkbox = (scope, label) => scope.getByRole('checkbox', { name: new RegExp(`^${label}`) });

/** What a date and time field takes, for a moment this many hours from now. */
export function inHours(hours) {
  const moment = new Date(Date.now() + hours * 3_600_000);
  return new Date(moment - moment.getTimezoneOffset() * 60_000).toISOString().slice(0, 16);
}

export async function fill(scope, values) {
  for (const [label, value] of Object.entries(values)) await field(scope, label).fill(value);
}

export async function openDialog(scope, label) {
  await button(scope, label).click();
  const dialog = (scope.page?.() ?? scope).getByRole('dialog');
  await expect(dialog).toBeVisible();
  return dialog;
}

export async function expectMistake(control, message) {
  await expect(control).toHaveAttribute('aria-invalid', 'true');
  await expect(control).toBeFocused();
  await expect.soft(control).toHaveAccessibleDescription(message);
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

/** Without `tools` to begin with, the agent starts empty. */
export async function submitAgent(page, { code, purpose = 'Refunds orders', template, tools }) {
  await expect(button(page, 'Create agent')).toBeEnabled();
  await fill(page, { Code: code, Name: 'Billing assistant', Purpose: purpose });
  if (template) await radio(page, template).check();
  if (tools === undefined) await radio(page, 'Start empty').check();
  else await field(page, 'For these tools').fill(tools);
  await button(page, 'Create agent').click();
}

export async function chooseRoles(dialog, roles) {
  for (const role of ['Admin', 'Operator', 'Auditor']) await checkbox(dialog, role).setChecked(roles.includes(role));
}

export async function submitPerson(dialog, { username, password = PASSWORD, roles = ['Operator'] }) {
  await field(dialog, 'Username').fill(username);
  await field(dialog, 'Password').fill(password);
  await chooseRoles(dialog, roles);
  await button(dialog, 'Create account').click();
}

export async function submitGrant(dialog, { tool, risk = 'Medium', after, when }) {
  await field(dialog, 'Tool').fill(tool);
  await field(dialog, 'Risk').selectOption({ label: risk });
  if (after) await dialog.getByRole('radio', { name: after }).check();
  if (when) await field(dialog, 'Only when').fill(when);
  await button(dialog, 'Grant').click();
}

export async function submitRule(dialog, { name, when, tools = '', effect }) {
  await fill(dialog, { Name: name, When: when, Tools: tools });
  await radio(dialog, effect).check();
  await button(dialog, 'Save').click();
}

/** Returns where the decision appears. */
export async function tryCall(page, tool, text) {
  const trial = region(page, 'Try a call');
  await expect(button(trial, 'Try it')).toBeEnabled();
  await fill(trial, { Tool: tool, 'Arguments, as JSON': text });
  await button(trial, 'Try it').click();
  return trial.getByRole('group', { name: 'Decision' });
}

/** The key, credential or token that is on screen this once. */
export const shownOnce = (scope, what) =>
  button(scope, `Copy the ${what}`).locator('xpath=preceding-sibling::pre').textContent();

export async function accept(dialog, action) {
  await button(dialog, action).click();
  await expect(dialog).toBeHidden();
}

/** Opens a dialog, and accepts it with `values` filled in. */
export async function confirm(scope, label, action = label, values = {}) {
  const dialog = await openDialog(scope, label);
  await fill(dialog, values);
  await accept(dialog, action);
}
