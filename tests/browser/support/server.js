// The real binary, on a loopback port and a data folder of its own.

import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';

export class Server {
  output = '';
  #data = mkdtempSync(join(tmpdir(), 'twokey-browser-'));
  #child;

  /** Started again, it keeps its port and its data. */
  async start(adminPassword) {
    const binary = process.env.TWOKEY_TEST_BINARY;
    if (!binary) throw new Error('Name the binary in TWOKEY_TEST_BINARY, or use tests/run.');
    // The developer's own settings must not point a test at a real database.
    const env = Object.fromEntries(Object.entries(process.env).filter(([name]) => !name.startsWith('TWOKEY_')));
    if (adminPassword) env.TWOKEY_ADMIN_PASSWORD = adminPassword;
    const listen = this.origin ? new URL(this.origin).host : '127.0.0.1:0';
    const child = (this.#child = spawn(binary, ['serve', '--listen', listen, '--data', this.#data], { env }));

    this.output = '';
    child.stderr.on('data', (text) => (this.output += text));
    this.origin = await new Promise((resolve, reject) => {
      child.stdout.on('data', (text) => {
        this.output += text;
        const running = this.output.match(/Twokey is running at (\S+)\n/);
        if (running) resolve(running[1]);
      });
      child.on('error', reject);
      child.on('close', () => reject(new Error(`Twokey stopped:\n${this.output}`)));
    });
  }

  async kill() {
    if (this.#child?.kill('SIGKILL')) await once(this.#child, 'exit');
  }

  async remove() {
    await this.kill();
    rmSync(this.#data, { recursive: true, force: true });
  }
}
