/** What both pages need: elements of a known type, and requests. */

/**
 * @template {Element} Kind
 * @param {string} selector
 * @param {new () => Kind} kind
 * @param {ParentNode} within
 * @returns {Kind}
 */
export function find(selector, kind, within = document) {
  const found = within.querySelector(selector);
  if (!(found instanceof kind)) throw new Error(`the page has no ${selector}`);
  return found;
}

/**
 * A copy of a template's element.
 * @param {string} selector
 */
export function copy(selector) {
  const content = document.importNode(find(selector, HTMLTemplateElement).content, true);
  return find("*", HTMLElement, content);
}

/**
 * Sets an element's text, which is never taken for markup.
 * @param {string} selector
 * @param {string} text
 * @param {ParentNode} within
 */
export function say(selector, text, within = document) {
  find(selector, HTMLElement, within).textContent = text;
}

/** @param {string} text */
export function sentence(text) {
  return text.charAt(0).toUpperCase() + text.slice(1);
}

/** The server's own refusal, as against a failure to reach it. */
export class Refusal extends Error {
  /**
   * @param {number} status
   * @param {string} message
   */
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

/**
 * Fetches with the token. An answer that is not a success throws.
 * @param {string} path
 * @param {string} token
 * @param {{method?: string, body?: BodyInit, headers?: Record<string, string>}} options
 */
export async function request(path, token, options = {}) {
  const headers = { ...options.headers, authorization: `Bearer ${token}` };
  const response = await fetch(path, { ...options, headers });
  if (response.ok) return response;
  // A proxy's refusal is not JSON.
  const body = await response.json().catch(() => ({ error: `the server answered ${response.status}` }));
  throw new Refusal(response.status, body.error);
}

/** @param {unknown} error */
export function explain(error) {
  return error instanceof Refusal ? error.message : "the server cannot be reached";
}
