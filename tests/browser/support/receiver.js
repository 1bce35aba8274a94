// A webhook's receiver on loopback.

import { createHmac } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { text } from 'node:stream/consumers';

export class Receiver {
  /** What it answers with. */
  status = 204;
  messages = [];
  #listener = createServer(async (request, response) => {
    this.messages.push({ path: request.url, headers: request.headers, body: await text(request) });
    response.writeHead(this.status).end();
  });

  async start() {
    await once(this.#listener.listen(0, '127.0.0.1'), 'listening');
    this.origin = `http://127.0.0.1:${this.#listener.address().port}`;
  }

  close() {
    this.#listener.close();
    this.#listener.closeAllConnections();
  }
}

/** A fixture. */
export async function receiver({}, use) {
  const opened = new Receiver();
  await opened.start();
  await use(opened);
  opened.close();
}

export function isSignedWith(secret, { headers, body }) {
  const hmac = createHmac('sha256', Buffer.from(secret.replace('whsec_', ''), 'base64'));
  const signature = hmac.update(`${headers['webhook-id']}.${headers['webhook-timestamp']}.${body}`).digest('base64');
  return headers['webhook-signature'] === `v1,${signature}`;
}
