// A real OpenID provider on loopback. It is at 127.0.0.1 and Twokey at localhost, so a sign-in crosses sites.

import { generateKeyPairSync, sign } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:http';
import OpenIdProvider from 'oidc-provider';
import { button } from './queue.js';

const CLIENT_SECRET = 'a secret of the test client';

function amended(token, claims, key) {
  const [header, payload] = token.split('.');
  const changed = JSON.stringify({ ...JSON.parse(Buffer.from(payload, 'base64url')), ...claims });
  const signed = `${header}.${Buffer.from(changed).toString('base64url')}`;
  return `${signed}.${sign('sha256', Buffer.from(signed), key).toString('base64url')}`;
}

export class Provider {
  /** The claims of each subject. A test changes them as a directory's admin would. */
  people = {};
  /** Claims to put into each ID token, in place of its own. One that is `undefined` is left out. */
  idToken = {};
  #listener = createServer();

  async start(twokeyPort) {
    await once(this.#listener.listen(0, '127.0.0.1'), 'listening');
    this.issuer = `http://127.0.0.1:${this.#listener.address().port}`;
    const { privateKey } = generateKeyPairSync('rsa', { modulusLength: 2048 });
    const redirect_uris = [`http://localhost:${twokeyPort}/auth/oidc/callback`];
    const provider = new OpenIdProvider(this.issuer, {
      clients: [{ client_id: 'twokey', client_secret: CLIENT_SECRET, redirect_uris }],
      pkce: { required: () => true },
      jwks: { keys: [privateKey.export({ format: 'jwk' })] },
      cookies: { keys: ['a key for the test provider'] },
      claims: { openid: ['sub'], profile: ['preferred_username', 'groups', 'realm_access', 'updated_at'], email: ['email', 'email_verified'] },
      findAccount: (_, sub) => ({ accountId: sub, claims: () => ({ sub, ...this.people[sub] }) }),
      ttl: { AccessToken: 600, Grant: 600, IdToken: 600, Interaction: 600, Session: 600 },
      // Its own pages load a font from the internet.
      features: { devInteractions: { enabled: false }, rpInitiatedLogout: { enabled: false } },
      renderError: (context, error) => (context.body = error),
    });
    provider.use(async (context, next) => {
      await next();
      if (context.body?.id_token) context.body.id_token = amended(context.body.id_token, this.idToken, privateKey);
    });
    const serve = provider.callback();
    this.#listener.on('request', (request, response) =>
      request.url.startsWith('/interaction/') ? this.#interact(provider, request, response) : serve(request, response),
    );
  }

  /** A page with one button for each subject, which signs in and consents. */
  async #interact(provider, request, response) {
    const accountId = new URL(request.url, this.issuer).searchParams.get('subject');
    if (!accountId) {
      const buttons = [...Object.keys(this.people), 'Refuse'].map((name) => `<button name="subject" value="${name}">${name}</button>`);
      return response.writeHead(200, { 'content-type': 'text/html' }).end(`<link rel="icon" href="data:,"><form>${buttons.join('')}</form>`);
    }
    if (accountId === 'Refuse') return provider.interactionFinished(request, response, { error: 'access_denied' });
    const grant = new provider.Grant({ accountId, clientId: 'twokey' });
    grant.addOIDCScope('openid profile email');
    return provider.interactionFinished(request, response, { login: { accountId }, consent: { grantId: await grant.save() } });
  }

  /** Restarts `server` with this provider. `oidc` is more of that table, and `rest` other tables. */
  serve(server, { oidc = '', rest = '' } = {}) {
    const toml = `
      [oidc]
      issuer = "${this.issuer}"
      client_id = "twokey"
      name = "Test SSO"
      roles = { admin = ["admins"], operator = ["staff"], auditor = ["audit"], member = ["developers"] }
      ${oidc}
      ${rest}`;
    return server.configure(toml, { TWOKEY_OIDC_CLIENT_SECRET: CLIENT_SECRET });
  }

  close() {
    this.#listener.close();
    this.#listener.closeAllConnections();
  }
}

export const continueLink = (page) => page.getByRole('link', { name: 'Continue with Test SSO' });

/** For a browser that the provider does not know yet. */
export async function signOn(page, subject, path = '/login') {
  await page.goto(path);
  await continueLink(page).click();
  await button(page, subject).click();
  await page.waitForURL((url) => url.hostname === 'localhost');
}
