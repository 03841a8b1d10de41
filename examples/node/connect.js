import { connect } from "@nats-io/transport-node";

// nats.js does not split a list of URLs, and ignores their credentials and "tls://".
export function open(list, inboxPrefix) {
  const urls = list.split(",").map((url) => new URL(url.includes("://") ? url.trim() : `nats://${url.trim()}`));
  const [user, pass] = [urls[0].username, urls[0].password].map(decodeURIComponent);
  return connect({
    servers: urls.map((url) => url.host),
    ...(pass ? { user, pass } : user && { token: user }),
    ...(urls.some((url) => url.protocol === "tls:") && { tls: {} }),
    inboxPrefix,
    maxReconnectAttempts: -1,
  });
}
