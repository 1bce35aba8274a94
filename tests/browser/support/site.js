// Callers of the API, to arrange what a test then looks at in the browser.

export const PASSWORD = 'correct horse battery';

class Client {
  constructor(origin, headers = {}) {
    Object.assign(this, { origin, headers });
  }

  /** `operation` is a whole path, or a name under /api/v1/. A string is sent as it is. */
  async send(operation, body) {
    const response = await fetch(new URL(operation, `${this.origin}/api/v1/`), {
      method: 'POST',
      // A pooled connection would be dead after a test restarts the server.
      headers: { 'content-type': 'application/json', connection: 'close', ...this.headers },
      body: typeof body === 'string' ? body : JSON.stringify(body),
    });
    if (!response.ok) throw new Error(`${operation}: ${response.status} ${await response.text()}`);
    return response;
  }

  async call(operation, body = {}) {
    return (await this.send(operation, body)).json();
  }

  reread(request) {
    return this.call('requests/get', { id: request.id });
  }

  async stateOf(request) {
    return (await this.reread(request)).state;
  }
}

class Person extends Client {
  static async signIn(origin, username) {
    const response = await new Client(origin).send('auth/login', { username, password: PASSWORD });
    const person = new Person(origin, { cookie: response.headers.get('set-cookie').split(';')[0] });
    return Object.assign(person, { id: (await response.json()).id });
  }

  get cookie() {
    const [, name, value] = this.headers.cookie.match(/^(.*?)=(.*)$/);
    return { name, value, url: this.origin };
  }

  vote(request, decision, beside = {}) {
    return this.call('requests/vote', { id: request.id, request_hash: request.request_hash, decision, ...beside });
  }

  /** Asks for a change that needs another admin, and returns its proposal. */
  async propose(operation, body) {
    const answer = await this.call(operation, body).then(JSON.stringify, (refusal) => refusal.message);
    const [, id] = answer.match(/"proposal_id":"(.*?)"/) ?? [];
    if (!id) throw new Error(`${operation} was not proposed: ${answer}`);
    return this.call('proposals/get', { id, what_if: false });
  }

  /** Approves `request`, and allows later ones of its session. */
  allow(request, wish = {}) {
    return this.vote(request, 'approve', { allow_session: { minutes: 30, ...wish } });
  }
}

class Agent extends Client {
  ask(tool, { call, ...beside } = {}) {
    return this.call('requests/create', { call: { tool, arguments: { cents: 100 }, ...call }, ...beside });
  }

  /** One request for each summary, which the queue lists in this order. */
  async askEach(...summaries) {
    const requests = [];
    for (const [index, summary] of summaries.entries()) {
      requests.push(await this.ask('single', { summary, ttl_seconds: 1000 + index }));
    }
    return requests;
  }

  /** By default, just enough to escalate a calm session. Its turn id keeps the score from fading with time. */
  signal(session, kind = 'prompt_injection', severity = 'medium') {
    return this.call('sessions/signal', { session, turn: '1', kind, severity });
  }

  /** Escalates `session`, and then asks for `requests` as one batch. */
  async askRiskyBatch(session, requests) {
    await this.signal(session);
    return this.call('requests/batch', { session, requests });
  }

  async consume(request, call = request.call) {
    return (await this.call('requests/consume', { id: request.id, call })).outcome;
  }
}

const WHERE = { interface: 'api', action: 'execute', domain: 'shop', environment: 'test' };

/** The terms of a grant that needs nobody's approval. */
export const FREE = { risk: 'low', requires_approval: false };

/** What a request needs in order to make or use an allowance. */
export const SOURCED = { session: 'chat', sources: [{ id: 'guard', generation: 1 }] };

/** A running Twokey whose `admin` is also an operator. */
export class Site {
  static async at(origin) {
    return Object.assign(new Site(), { origin, admin: await Person.signIn(origin, 'admin') });
  }

  async person(username, roles = ['operator']) {
    await this.admin.call('users/create', { username, password: PASSWORD, roles });
    return Person.signIn(this.origin, username);
  }

  /** The person who is signed in on `page`. */
  async behind(page) {
    const cookies = await page.context().cookies(this.origin);
    return new Person(this.origin, { cookie: cookies.map(({ name, value }) => `${name}=${value}`).join('; ') });
  }

  group(name, ...members) {
    return this.admin.call('groups/create', { name, members });
  }

  /** A caller that sends a key, a credential or a personal token. */
  bearer(secret) {
    return new Agent(this.origin, { authorization: `Bearer ${secret}` });
  }

  /** By default, one operator approves each call. */
  grant(agent, terms) {
    const approval = { risk: 'medium', requires_approval: true };
    return this.admin.call('grants/create', { agent_id: agent.id, ...WHERE, ...approval, ...terms });
  }

  /** Once there is a second admin: proposes that the `dual` tool of `agent` run without anyone's approval. */
  proposeFreeing(agent, when = 'true') {
    const grant = { agent_id: agent.id, ...WHERE, ...FREE, tool: 'dual', when };
    return this.admin.propose('grants/create', grant);
  }

  /** An agent in draft, with no grant and no key. */
  draft(code) {
    return this.admin.call('agents/create', {
      code,
      name: 'Shop assistant',
      purpose: 'Testing',
      autonomy: 'low_risk_automatic',
      environments: ['test'],
      domains: ['shop'],
    });
  }

  /** An active agent with one tool for each kind of approval: `single`, `dual` and `manual`. */
  async agent(code = 'SHOP_BOT') {
    const { id } = await this.draft(code);
    for (const grant of [
      { tool: 'single', risk: 'medium' },
      { tool: 'dual', risk: 'high', after_dual_control: 'agent' },
      { tool: 'manual', risk: 'critical' },
    ]) {
      await this.grant({ id }, grant);
    }
    const { version } = await this.admin.call('agents/get', { agent_id: id });
    const activation = { agent_id: id, expected_version: version, action: 'activate', reason: 'test' };
    await this.admin.call('agents/transition', activation);
    const { key } = await this.admin.call('keys/create', { agent_id: id, name: 'test key' });
    return Object.assign(this.bearer(key), { id });
  }
}
