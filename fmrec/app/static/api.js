// Requests to the public API. Each is plain data, so it can be sent, compared or shown as curl.

import { asQuery } from "./address.js";
import { keyHeaders, storedKey } from "./key.js";

const TIMEOUT_SECONDS = 10;
// Pasted into a terminal, a control character acts even within quotes. The rest can reorder a line.
const UNSEEN = /[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]/g;

// get(["users", id, "ratings"], { n: 10 })
export const get = (parts, query = {}) => ({ method: "GET", parts, query: given(query) });
export const post = (parts, body) => ({ method: "POST", parts, body: body && given(body) });
export const put = (parts, body) => ({ method: "PUT", parts, body: given(body) });

// Without the options that are blank.
export function given(options) {
  const isBlank = (value) => value == null || value.length === 0;
  return Object.fromEntries(Object.entries(options).filter(([, value]) => !isBlank(value)));
}

// `status` is 0 if there was no reply.
class Failure extends Error {
  constructor(message, status) {
    super(message);
    this.status = status;
    this.mayPass = status === 0 || status === 408 || status === 429 || status >= 500;
  }
}

export async function send(request, signal = new AbortController().signal) {
  const dots = request.parts.find(isDots);
  if (dots)
    throw new Failure(`A browser cannot put the id “${dots}” in an address. Use curl.`, 400);

  const { timeoutSeconds = TIMEOUT_SECONDS } = request;
  const timeout = AbortSignal.timeout(timeoutSeconds * 1000);
  let reply, text;
  try {
    reply = await fetch(`${path(request)}?${asQuery(request.query ?? {})}`, {
      method: request.method,
      headers: { ...keyHeaders(), ...(request.body && { "Content-Type": "application/json" }) },
      body: JSON.stringify(request.body),
      cache: "no-store",
      signal: AbortSignal.any([signal, timeout]),
    });
    text = await reply.text();
  } catch {
    const fault = timeout.aborted
      ? `did not answer within ${timeoutSeconds} s`
      : "cannot be reached";
    throw new Failure(`The service ${fault}.`, 0);
  }

  const body = parsed(text);
  if (reply.ok && body) return body;
  if (typeof body?.detail === "string") throw new Failure(body.detail, reply.status);
  if (reply.ok) throw new Failure("Something other than the service answered.", 0);
  throw new Failure(`The service cannot be reached: the reply was ${reply.status}.`, reply.status);
}

// The same request for a POSIX shell. It names the key's variable, and never the key.
export function curl(request) {
  const words = ["curl"];
  const query = [...asQuery(request.query ?? {})];
  if (query.length) words.push("-G");
  if (request.method !== "GET") words.push("-X", request.method);
  if (request.parts.some(isDots)) words.push("--path-as-is");
  words.push(quoted(new URL(".", location.href).href + path(request)));
  if (storedKey()) words.push("-H", '"X-API-Key: $FMREC_API_KEY"');
  for (const [name, value] of query) {
    const isReadable = encodeURIComponent(value) !== value && value.search(UNSEEN) < 0;
    if (isReadable) words.push("--data-urlencode", quoted(`${name}=${value}`));
    else words.push("-d", quoted(`${name}=${encodeURIComponent(value)}`));
  }
  if (request.body) {
    const json = JSON.stringify(request.body).replace(UNSEEN, jsonEscape);
    words.push("-H", quoted("Content-Type: application/json"), "-d", quoted(json));
  }
  return words.join(" ");
}

// Browsers take these for "this folder" and "the one above", even if they are escaped.
const isDots = (part) => part === "." || part === "..";

const isPlain = (word) => /^[\w.:/=%-]+$/.test(word);

const quoted = (word) => (isPlain(word) ? word : `'${word.replaceAll("'", "'\\''")}'`);

const jsonEscape = (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`;

const path = (request) => request.parts.map(encodeURIComponent).join("/");

function parsed(text) {
  try {
    return JSON.parse(text);
  } catch {
    return null;
  }
}
