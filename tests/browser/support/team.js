// Members, their personal agents, and the page that confirms a login.

import { expect } from '@playwright/test';
import { field } from './forms.js';
import { button } from './queue.js';

/** An open template: `coding-agent`, and a tool `wire` that needs two people. */
export function openTemplate(site) {
  const wire = { tool: 'wire', action: 'execute', risk: 'high', requires_approval: true, after_dual_control: 'agent' };
  const template = { name: 'laptop', description: 'Laptops of the web team', extends: 'coding-agent', open: true, grants: [wire] };
  return site.admin.call('templates/save', { template });
}

/** A new member who has logged in from the only open template. */
export async function joined(site, username) {
  const member = await site.person(username, ['member']);
  const { user_code, device_code } = await member.call('devices/start', { name: 'laptop' });
  await member.call('devices/vote', { user_code, decision: 'approve' });
  const { key } = await member.call('devices/poll', { device_code });
  return { member, agent: site.bearer(key) };
}

export async function enterCode(page, code) {
  await expect(button(page, 'Continue')).toBeEnabled();
  await field(page, 'Code').fill(code);
  await button(page, 'Continue').click();
}
