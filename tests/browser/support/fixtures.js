import { test as base, expect } from '@playwright/test';
import { Server } from './server.js';
import { PASSWORD, Site } from './site.js';

export { expect, PASSWORD };

/** Collects console errors and uncaught exceptions from every page of the contexts it watches. */
class BrowserErrors {
  unexpected = new Set();
  #allowed = [];

  /** Lets Chromium report that a request to `path` failed with `how`: a status or a network error. */
  allowFailed(path, how) {
    this.#allowed.push({ path, how: String(how) });
  }

  /** A sign-in may end while any of an open page's refreshes is under way, which is then refused. */
  allowEndedSignIn() {
    this.allowFailed('/api/', 401);
  }

  watch(context) {
    context.on('weberror', (error) => this.unexpected.add(String(error.error())));
    context.on('console', (message) => {
      const [text, { url }] = [message.text(), message.location()];
      const isAllowed = ({ path, how }) =>
        text.startsWith('Failed to load resource') && url.includes(path) && text.includes(how);
      if (message.type() !== 'error' || this.#allowed.some(isAllowed)) return;
      // A panic's stack is only numbered WebAssembly functions, which would bury its message.
      this.unexpected.add(`${text.split('\n\nStack:')[0]} (${url})`);
    });
  }
}

export const test = base.extend({
  /** With `false`, the server starts without any account. */
  hasAdmin: [true, { option: true }],

  /** With `true`, the server is `twokey demo`, and has its first sign-in as `operator`. */
  isDemo: [false, { option: true }],

  /** The text of a settings file. With one, even an empty one, the console is at `localhost`. */
  settings: [null, { option: true }],

  server: async ({ hasAdmin, isDemo, settings }, use, testInfo) => {
    const server = new Server();
    try {
      if (isDemo) server.operator = await server.startDemo();
      else await server.start(hasAdmin && PASSWORD);
      if (settings !== null) await server.configure(settings);
      await use(server);
      expect(server.output).not.toContain('panicked');
      if (testInfo.errors.length) await testInfo.attach('server.log', { body: server.output });
    } finally {
      await server.remove();
    }
  },

  site: async ({ server }, use) => use(await Site.at(server.origin)),

  agent: async ({ site }, use) => use(await site.agent()),

  errors: async ({}, use) => {
    const errors = new BrowserErrors();
    await use(errors);
    expect([...errors.unexpected], 'errors in the browser').toEqual([]);
  },

  /** Opens a browser of its own, signed in as `person` if there is one, and returns its blank page. */
  browse: async ({ browser, server, errors }, use) => {
    const contexts = [];
    await use(async (person) => {
      const context = await browser.newContext({ baseURL: server.origin });
      contexts.push(context);
      errors.watch(context);
      if (person) await context.addCookies([person.cookie]);
      return context.newPage();
    });
    for (const context of contexts) await context.close();
  },

  /** The admin's browser. */
  page: async ({ browse, site }, use) => use(await browse(site.admin)),
});
