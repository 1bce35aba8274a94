// The real binary, on a loopback port and a data folder of its own.

import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';

// The developer's own settings must not point a test at a real database.
const env = Object.fromEntries(Object.entries(process.env).filter(([name]) => !name.startsWith('TWOKEY_')));

/** Runs a script on a SQLite file, says so, and keeps the connection until its input ends. */
const SQLITE = `
import sqlite3, sys
database = sqlite3.connect(sys.argv[1], isolation_level=None)
database.executescript(sys.argv[2])
print(flush=True)
sys.stdin.read()`;

export class Server {
  output = '';
  #data = mkdtempSync(join(tmpdir(), 'twokey-browser-'));
  #child;

  /** Started again, it keeps its port and its data. */
  start(adminPassword, settings = {}) {
    const listen = `127.0.0.1:${this.origin ? new URL(this.origin).port : 0}`;
    const variables = adminPassword ? { TWOKEY_ADMIN_PASSWORD: adminPassword, ...settings } : settings;
    return this.#run(['serve', '--listen', listen, '--data', this.#data], variables, /Twokey is running at (\S+)\n/);
  }

  /** Starts again with `toml` as its settings file, and `localhost` in its public URL, as passkeys need. */
  async configure(toml = '', variables = {}) {
    const file = join(this.#data, 'settings.toml');
    writeFileSync(file, `public_url = "http://localhost:${new URL(this.origin).port}"\n${toml}`);
    await this.kill();
    await this.start(null, { TWOKEY_CONFIG: file, ...variables });
  }

  /** What a command prints that works on this server's data. */
  command(...words) {
    return execFileSync(process.env.TWOKEY_TEST_BINARY, [...words, '--data', this.#data], { env, encoding: 'utf8' });
  }

  /** Runs `script` on the database from another program. That stays connected until the returned function is called. */
  async sql(script) {
    const program = spawn('python3', ['-c', SQLITE, join(this.#data, 'twokey.db'), script], { stdio: ['pipe', 'pipe', 'inherit'] });
    const ended = once(program, 'exit');
    await Promise.race([once(program.stdout, 'data'), ended.then(() => Promise.reject(new Error(`Could not run ${script}`)))]);
    return () => program.stdin.end() && ended;
  }

  /** The names of the data folder's files that hold `text`. */
  filesWith(text) {
    const files = readdirSync(this.#data, { withFileTypes: true }).filter((entry) => entry.isFile());
    return files.map(({ name }) => name).filter((name) => readFileSync(join(this.#data, name)).includes(text));
  }

  /** Returns the first of the demo's sign-ins. */
  async startDemo() {
    // Killed, the demo cannot delete its data, so that goes where `remove` will.
    await this.#run(['demo'], { TMPDIR: this.#data }, /demo is running at (\S+)\n[^]*Press Ctrl\+C/);
    const [, username, password] = this.output.match(/(operator-1) +(\S+)/);
    return { username, password };
  }

  /** `ready` matches what the binary prints once it serves, and captures its address. */
  async #run(words, variables, ready) {
    const binary = process.env.TWOKEY_TEST_BINARY;
    if (!binary) throw new Error('Name the binary in TWOKEY_TEST_BINARY, or use tests/run.');
    const child = (this.#child = spawn(binary, words, { env: { ...env, ...variables } }));

    this.output = '';
    child.stderr.on('data', (text) => (this.output += text));
    this.origin = await new Promise((resolve, reject) => {
      child.stdout.on('data', (text) => {
        this.output += text;
        const running = this.output.match(ready);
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
