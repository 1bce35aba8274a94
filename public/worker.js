// Shows Twokey's pushes while the console is closed. It keeps nothing, and handles no fetch.

self.addEventListener('install', () => self.skipWaiting());
self.addEventListener('activate', (event) => event.waitUntil(self.clients.claim()));

self.addEventListener('push', (event) => {
  const { title, body, path } = event.data.json();
  // With one tag, the latest takes the place of those before it.
  const options = { body, data: path, icon: '/icon-192.png', tag: 'twokey', renotify: true };
  event.waitUntil(self.registration.showNotification(title, options));
});

self.addEventListener('notificationclick', (event) => {
  event.notification.close();
  event.waitUntil(open(new URL(event.notification.data, self.location.origin).href));
});

// Another window is left as it is, since it may hold a half-written comment.
async function open(url) {
  const windows = await self.clients.matchAll({ type: 'window' });
  const showing = windows.find((window) => window.url.split('?')[0] === url);
  await (showing ? showing.focus() : self.clients.openWindow(url));
}
