// Requests to the agent.

export const random = () => [...crypto.getRandomValues(new Uint32Array(8))].map((n) => n.toString(36)).join("");

// The key opens this browser's session cookies. Only this origin can read it, so no other can act as the user.
const key = () => localStorage.musterKey ?? (localStorage.musterKey = random());

// inRegion keeps to the region of the page that is open.
export function inRegion(address) {
  const url = new URL(address, location.href), region = new URLSearchParams(location.search).get("region");
  if (region && !url.searchParams.has("region")) url.searchParams.set("region", region);
  return url;
}

// request rejects with the agent's own words if it refuses.
export async function request(address, options = {}) {
  const reply = await fetch(inRegion(address), { ...options, headers: { "X-Muster-Key": key() } });
  if (!reply.ok) throw new Error((await reply.text()) || reply.statusText);
  return reply;
}

// fromNode is the address at which to read a path of the API under /v1/client/.
export function fromNode(path, parameters = {}) {
  return inRegion(`/ui/from-node?${new URLSearchParams({ to: `/v1/client/${path}?${new URLSearchParams(parameters)}` })}`);
}

// withKey is for a WebSocket or a download, which cannot set a header.
export function withKey(url) {
  url.searchParams.set("key", key());
  return url;
}
