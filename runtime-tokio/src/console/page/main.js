// Signs in, shows the view that the address names, and keeps it fresh for as long as the page is visible.

import { commands } from "./actions.js";
import { Failure, get, hasToken, login, reason, setToken } from "./api.js";
import { applyTheme, Frame } from "./frame.js";
import { record } from "./history.js";
import { connections, sessions, subscriptions } from "./views/clients.js";
import { explain } from "./views/explain.js";
import { loginForm } from "./views/login.js";
import { network } from "./views/network.js";
import { overview } from "./views/overview.js";
import { queue, queues } from "./views/queues.js";
import { retained, topics } from "./views/topics.js";
import { closeDialogs } from "./widgets/dialog.js";

/** @import { Status } from "spinetail-api" */
/** @import { Content } from "./dom.js" */

/**
 * @typedef {object} View
 * @property {Content} title
 * @property {Content} [tools] Beside the title.
 * @property {Content} content
 * @property {(status: Status, isUrgent: boolean) => Promise<void>} [refresh] It is urgent if the user has just acted.
 */

const PERIOD_MS = 1000;

/** @type {Map<string, (parameters: URLSearchParams) => View>} */
const VIEWS = new Map(
  Object.entries({ overview, network, queues, queue, connections, sessions, subscriptions, topics, retained, explain }),
);

/** @type {{ frame: Frame, view?: View } | undefined} */
let shown;
let timer = 0;
/** Counts the refreshes, so that one that has been overtaken leaves the page alone. */
let latest = 0;

/** @param {string | false} problem */
function askForToken(problem) {
  shown = undefined;
  document.body.replaceChildren(loginForm(problem, signIn));
}

function signOut() {
  setToken(null);
  askForToken(false);
}

/** @param {unknown} error */
function isRefused(error) {
  return error instanceof Failure && error.status === 401;
}

/** @param {string} [token] */
async function signIn(token) {
  if (token) setToken(token);
  if (!hasToken()) return askForToken(false);
  try {
    Object.assign(login, await get("login"));
  } catch (error) {
    return askForToken(isRefused(error) ? "This broker does not know that token." : reason(error));
  }
  shown = { frame: new Frame(signOut) };
  document.body.replaceChildren(shown.frame.element);
  navigate();
}

/** Takes the token of a login link out of the address at once, so that it is neither shown nor bookmarked. */
function takeToken() {
  const token = /^#token=(.*)/.exec(location.hash)?.[1];
  if (token !== undefined) history.replaceState(null, "", location.pathname);
  return token;
}

function navigate() {
  if (!shown) return;
  const [, wanted = "", query] = /^#\/(\w*)\??(.*)/.exec(location.hash) ?? [];
  closeDialogs();
  shown.view = (VIEWS.get(wanted) ?? overview)(new URLSearchParams(query));
  shown.frame.show(VIEWS.has(wanted) ? wanted : "overview", shown.view);
  void refresh(true);
}

async function refresh(isUrgent = false) {
  clearTimeout(timer);
  const turn = ++latest;
  if (!shown || document.hidden) return;
  const { frame, view } = shown;
  try {
    const status = await get("status");
    if (turn !== latest) return;
    record(status);
    await view?.refresh?.(status, isUrgent);
    if (turn === latest) frame.fresh(status.name);
  } catch (error) {
    if (turn !== latest) return;
    if (isRefused(error)) return shown && askForToken("The token is no longer valid.");
    frame.stale(reason(error));
  }
  if (turn === latest) timer = setTimeout(refresh, PERIOD_MS);
}

addEventListener("hashchange", () => {
  const token = takeToken();
  if (token === undefined) navigate();
  else void signIn(token);
});
document.addEventListener("visibilitychange", () => refresh(true));
commands.addEventListener("done", () => refresh(true));
applyTheme();
void signIn(takeToken());
