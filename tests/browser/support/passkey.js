// Chromium's virtual authenticator, which answers every prompt as a verified person would.

import { expect } from '@playwright/test';
import { confirm } from './forms.js';
import { tableRow } from './queue.js';

export class Authenticator {
  #cdp;
  #authenticatorId;

  static async on(page) {
    const device = new Authenticator();
    device.#cdp = await page.context().newCDPSession(page);
    await device.#cdp.send('WebAuthn.enable');
    await device.#plugIn();
    return device;
  }

  async #plugIn() {
    const options = { protocol: 'ctap2', transport: 'internal', hasResidentKey: true, hasUserVerification: true, isUserVerified: true };
    this.#authenticatorId = (await this.#cdp.send('WebAuthn.addVirtualAuthenticator', { options })).authenticatorId;
  }

  #send(method, values = {}) {
    return this.#cdp.send(`WebAuthn.${method}`, { authenticatorId: this.#authenticatorId, ...values });
  }

  /** With `false`, the person fails the device's own check, such as its PIN. */
  verifies(isUserVerified) {
    return this.#send('setUserVerified', { isUserVerified });
  }
}

export async function addPasskey(page, name = 'work laptop') {
  await page.goto('/account');
  await confirm(page, 'Add passkey', 'Add', { Name: name });
  await expect(tableRow(page, name)).toBeVisible();
}

/** The `touch` that the console would send with a vote on `request`. */
export async function touchFor(page, person, { id, request_hash }) {
  const { options, state } = await person.call('/api/console/touch_challenge', { vote: { id, request_hash } });
  const credential = await page.evaluate(async (json) => {
    const publicKey = PublicKeyCredential.parseRequestOptionsFromJSON(json);
    return (await navigator.credentials.get({ publicKey })).toJSON();
  }, options);
  return { state, credential };
}
