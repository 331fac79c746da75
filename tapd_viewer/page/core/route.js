// The address: `#/SESSION/TURN/TAB?options`. It says all that is being looked at.

/**
 * @typedef {object} Route
 * @property {string} session empty on the dashboard
 * @property {number} turn 0 for the newest
 * @property {string} tab
 * @property {Record<string, string>} options
 */

// These say who is looking, and so go along to every address.
const CARRIED = ["theme", "lang", "embed", "token"];

let known = { hash: "", route: parse("") };

/** The same object for as long as the address stays. */
export function currentRoute() {
  if (known.hash !== location.hash) known = { hash: location.hash, route: parse(location.hash) };
  return known.route;
}

/** @param {string} hash @returns {Route} */
function parse(hash) {
  const [path, query] = hash.replace(/^#\/?/, "").split(/\?(.*)/s);
  const [session = "", turn, tab = ""] = path.split("/");
  const options = Object.fromEntries(new URLSearchParams(query));
  return { session, turn: Math.max(0, Number.parseInt(turn, 10) || 0), tab, options };
}

/** @param {Partial<Route>} route */
export function href({ session = "", turn = 0, tab = "", options = {} }) {
  const now = currentRoute().options;
  const carried = Object.fromEntries(CARRIED.map((name) => [name, now[name]]));
  const { token, ...others } = { ...carried, ...options };
  const pairs = Object.entries({ ...others, token }).filter(([, value]) => value);
  const path = [session, turn || (tab && "last"), tab].filter(Boolean).join("/");
  return `#/${path}${pairs.length ? `?${new URLSearchParams(pairs)}` : ""}`;
}

/** @param {Partial<Route>} route */
export function go(route, { replace = false } = {}) {
  const address = location.href.split("#")[0] + href(route);
  if (address === location.href) return;
  try {
    history[replace ? "replaceState" : "pushState"](null, "", address);
    dispatchEvent(new HashChangeEvent("hashchange"));
  } catch {
    location.replace(address); // a sandboxed frame, or Safari's limit on how often
  }
}

/** Change options in place. An empty one is dropped. @param {Record<string, string>} options */
export function amend(options) {
  const route = currentRoute();
  go({ ...route, options: { ...route.options, ...options } }, { replace: true });
}

/** An option of the fragment or of the query, where embedders put theirs. @param {string} name */
export function option(name) {
  return currentRoute().options[name] ?? new URLSearchParams(location.search).get(name);
}
