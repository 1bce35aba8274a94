// A push service on loopback, which also holds its subscribers' keys and so can read what it is sent.

import assert from 'node:assert/strict';
import { createDecipheriv, createECDH, createPublicKey, hkdfSync, randomBytes, randomUUID, verify } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { buffer } from 'node:stream/consumers';
import { expect } from '@playwright/test';

const bytes = (text) => Buffer.from(text, 'base64url');
const hkdf = (secret, salt, info, length) => Buffer.from(hkdfSync('sha256', secret, salt, info, length));

/** Checks the signature of RFC 8292, and returns its claims and its key. */
function readVapid(authorization) {
  const [, header, claims, signature, key] = authorization.match(/^vapid t=([\w-]+)\.([\w-]+)\.([\w-]+), k=([\w-]+)$/);
  assert.equal(JSON.parse(bytes(header)).alg, 'ES256');
  const [x, y] = [1, 33].map((start) => bytes(key).toString('base64url', start, start + 32));
  const signer = createPublicKey({ format: 'jwk', key: { kty: 'EC', crv: 'P-256', x, y } });
  assert(verify('sha256', Buffer.from(`${header}.${claims}`), { key: signer, dsaEncoding: 'ieee-p1363' }, bytes(signature)));
  return { ...JSON.parse(bytes(claims)), key: [...bytes(key)] };
}

class Device {
  #keys = createECDH('prime256v1');
  #auth = randomBytes(16);
  /** What the service answers for it. */
  status = 201;
  /** Each try, whatever the answer was. */
  posts = [];

  constructor(endpoint) {
    const keys = { p256dh: this.#keys.generateKeys('base64url'), auth: this.#auth.toString('base64url') };
    this.subscription = { endpoint, expirationTime: null, keys };
  }

  /** The pushes that the service has accepted. */
  get pushes() {
    const accepted = this.posts.filter(({ status }) => status === 201);
    return accepted.map(({ headers, body }) => ({ headers, vapid: readVapid(headers.authorization), text: this.#decrypt(body) }));
  }

  /** Where each of them leads. */
  get paths() {
    return this.pushes.map(({ text }) => JSON.parse(text).path);
  }

  /** Waits until the latest push is about `subject`, a request or a proposal. */
  async toldOf(subject) {
    await expect.poll(() => this.paths.at(-1), { timeout: 60_000 }).toEqual(expect.stringContaining(subject.id));
    return this.pushes.at(-1);
  }

  /** One record of RFC 8291. */
  #decrypt(body) {
    const [salt, sender, record] = [body.subarray(0, 16), body.subarray(21, 21 + body[20]), body.subarray(21 + body[20])];
    assert(record.length <= body.readUInt32BE(16), 'one record');
    const info = Buffer.concat([Buffer.from('WebPush: info\0'), this.#keys.getPublicKey(), sender]);
    const secret = hkdf(this.#keys.computeSecret(sender), this.#auth, info, 32);
    const [key, nonce] = [['aes128gcm', 16], ['nonce', 12]].map(([name, length]) => hkdf(secret, salt, `Content-Encoding: ${name}\0`, length));
    const cipher = createDecipheriv('aes-128-gcm', key, nonce).setAuthTag(record.subarray(-16));
    const padded = Buffer.concat([cipher.update(record.subarray(0, -16)), cipher.final()]);
    const end = padded.findLastIndex((byte) => byte !== 0);
    assert.equal(padded[end], 2, 'the delimiter of a last record');
    return padded.toString('utf8', 0, end);
  }
}

/** Runs in the page. Headless Chromium has no push service to subscribe with. */
function standInForSubscribing() {
  if (!globalThis.PushManager) return;
  const wrap = (fields) => fields && { toJSON: () => fields, unsubscribe: () => globalThis.pushService('unsubscribe') };
  PushManager.prototype.getSubscription = async () => wrap(await globalThis.pushService('current'));
  PushManager.prototype.subscribe = async ({ userVisibleOnly, applicationServerKey }) => {
    if (!userVisibleOnly) throw new DOMException('Pushes must be visible.', 'NotAllowedError');
    return wrap(await globalThis.pushService('subscribe', [...applicationServerKey]));
  };
}

class PushService {
  #devices = new Map();
  connections = 0;
  server = createServer(async (request, response) => {
    const [device, body] = [this.#devices.get(request.url), await buffer(request)];
    device?.posts.push({ headers: request.headers, body, status: device.status });
    response.writeHead(device?.status ?? 404).end();
  }).on('connection', () => this.connections++);

  get origin() {
    return `http://127.0.0.1:${this.server.address().port}`;
  }

  device() {
    const path = `/push/${randomUUID()}`;
    return this.#devices.set(path, new Device(this.origin + path)).get(path);
  }

  /** A device of `person` that has push on, without a browser. */
  async deviceOf(person) {
    const device = this.device();
    await person.call('/api/console/add_push_device', device.subscription);
    return device;
  }

  /** Has the browser of `page` subscribe here. Its `device` is that of its subscription, if it has one. */
  async serve(page) {
    const browser = { device: null };
    await page.context().exposeFunction('pushService', (action, serverKey) => {
      if (action === 'subscribe') browser.device = Object.assign(this.device(), { serverKey });
      if (action === 'unsubscribe') browser.device = null;
      return browser.device?.subscription ?? null;
    });
    await page.context().addInitScript(standInForSubscribing);
    return browser;
  }
}

/** A fixture. */
export async function pushService({}, use) {
  const service = new PushService();
  await once(service.server.listen(0, '127.0.0.1'), 'listening');
  await use(service);
  service.server.close().closeAllConnections();
}

/** The console's real service worker in the browser of `page`, as the browser's push and notifications reach it. */
export async function workerBehind(page, origin) {
  const session = await page.context().newCDPSession(page);
  const registered = new Promise((resolve) =>
    session.on('ServiceWorker.workerRegistrationUpdated', ({ registrations }) => registrations.length && resolve(registrations[0])),
  );
  await session.send('ServiceWorker.enable');
  const { registrationId } = await registered;
  const worker = () => page.context().serviceWorkers().at(-1);
  return {
    // Chromium forgets a notification if it is asked for while it is being shown, so this waits until it has been.
    deliver: async ({ text }) => {
      await worker().evaluate(() => {
        const show = ServiceWorkerRegistration.prototype.showNotification.bind(self.registration);
        self.isShown = false;
        self.registration.showNotification = (...parts) => show(...parts).then(() => (self.isShown = true));
      });
      await session.send('ServiceWorker.deliverPushMessage', { origin, registrationId, data: text });
      await expect.poll(() => worker().evaluate(() => self.isShown), 'a notification').toBe(true);
    },
    notifications: () => worker().evaluate(async () => (await self.registration.getNotifications()).map(({ title, body }) => ({ title, body }))),
    /** Only a real tap lets a worker open or focus a window, so this returns which it asked for. */
    tap: () =>
      worker().evaluate(async () => {
        const asked = [];
        self.clients.openWindow = async (url) => asked.push({ open: url });
        self.WindowClient.prototype.focus = async function () {
          asked.push({ focus: this.url });
        };
        const [notification] = await self.registration.getNotifications();
        const event = new self.NotificationEvent('notificationclick', { notification });
        await new Promise((waitUntil) => self.dispatchEvent(Object.assign(event, { waitUntil })));
        return asked;
      }),
  };
}
