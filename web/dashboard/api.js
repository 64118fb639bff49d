// Calls the member's JSON API with the tab's token.

const TOKEN = "omega-token";

export class Refusal extends Error {
  constructor({ reason, message }) {
    super(message);
    this.reason = reason;
  }
}

export function signIn(token) {
  sessionStorage.setItem(TOKEN, token.trim());
}

export function hasToken() {
  return sessionStorage.getItem(TOKEN) !== null;
}

async function call(path, parameters) {
  const authorization = `Bearer ${encodeURIComponent(sessionStorage.getItem(TOKEN) ?? "")}`;
  const options = { headers: { authorization }, signal: AbortSignal.timeout(15_000) };
  const response = await fetch(`${path}?${new URLSearchParams(parameters)}`, options);
  if (!response.ok) throw new Refusal((await response.json()).error);
  return response;
}

export async function get(path, parameters = {}) {
  return (await call(path, parameters)).json();
}

/** The items under a key, from every page of a list. */
export async function getAll(path, key, parameters) {
  const all = [];
  for (let page_token = ""; page_token !== null; ) {
    const page = await get(path, { ...parameters, page_token });
    all.push(...page[key]);
    page_token = page.next_page_token;
  }
  return all;
}

/** The values of a stream that ends. */
export async function getLines(path, parameters) {
  const lines = (await (await call(path, parameters)).text()).split("\n");
  const values = lines.filter(Boolean).map((line) => JSON.parse(line));
  if (values.at(-1)?.error) throw new Refusal(values.at(-1).error);
  return values;
}
