// A coding agent that follows the built-in template, whose calls go through the real hook in a scratch repository.

import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, mkdtempSync, realpathSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { expect } from '@playwright/test';

class Coder {
  #home = realpathSync(mkdtempSync(join(tmpdir(), 'twokey-hook-')));
  #env = { PATH: process.env.PATH, HOME: this.#home };
  #hooks = [];
  #site;
  repository = join(this.#home, 'shop');

  async start(site) {
    mkdirSync(this.repository);
    writeFileSync(join(this.repository, 'Cargo.toml'), '[package]\nname = "shop"\n');
    execFileSync('git', ['init', '-q'], { cwd: this.repository, env: this.#env });
    const definition = { code: 'LAPTOP', name: 'My laptop', purpose: 'Coding', autonomy: 'low_risk_automatic', environments: ['development'], domains: ['code'] };
    const { agent, key } = await site.admin.call('/api/console/enlist', { ...definition, template: 'coding-agent' });
    Object.assign(this.#env, { TWOKEY_URL: site.origin, TWOKEY_KEY: key });
    Object.assign(this, { id: agent.id, api: site.bearer(key) });
    this.#site = site;
  }

  /** Calls the hook as its host does, in a new session, and returns its decision. The command never runs. */
  async decide(command, { host = 'claude-code', hook_event_name = 'PreToolUse', ...beside } = {}) {
    const [cwd, session_id] = [this.repository, `chat-${this.#hooks.length}`];
    const child = spawn(process.env.TWOKEY_TEST_BINARY, ['hook', host], { cwd, env: this.#env });
    const ended = once(child, 'close');
    this.#hooks.push({ child, ended });
    const event = { hook_event_name, session_id, tool_use_id: 'call-1', cwd, tool_name: 'Bash', tool_input: { command, ...beside } };
    child.stdin.end(JSON.stringify(event));
    const [answer, complaint] = await Promise.all([text(child.stdout), text(child.stderr), ended]);
    return answer ? JSON.parse(answer).hookSpecificOutput.permissionDecision : complaint;
  }

  /** Returns the request, which must wait for a person, with the hook's `decision` to come. */
  async ask(command, beside) {
    const waiting = async () => (await this.#site.admin.call('requests/list', { limit: 100 })).items.filter(({ state }) => state === 'pending_approval');
    const known = (await waiting()).map(({ id }) => id);
    const decision = this.decide(command, beside);
    let request;
    await expect.poll(async () => (request = (await waiting()).find(({ id }) => !known.includes(id))), `a request for ${command}`).toBeDefined();
    return { ...request, decision };
  }

  /** Has the admin approve and remember `command`. */
  async remember(command) {
    const request = await this.ask(command);
    await this.#site.admin.vote(request, 'approve', { remember: true });
    expect(await request.decision).toBe('allow');
    return request;
  }

  async remembered() {
    return (await this.#site.admin.call('remembered/list', { agent_id: this.id })).items;
  }

  async remove() {
    for (const { child } of this.#hooks) child.kill('SIGKILL');
    await Promise.all(this.#hooks.map(({ ended }) => ended));
    rmSync(this.#home, { recursive: true, force: true });
  }
}

/** A fixture. */
export async function coder({ site }, use) {
  const made = new Coder();
  try {
    await made.start(site);
    await use(made);
  } finally {
    await made.remove();
  }
}
