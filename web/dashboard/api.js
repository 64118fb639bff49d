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

/** The values of a stream that ends. */
export async function getLines(path, parameters) {
  const lines = (await (await call(path, parameters)).text()).split("\n");
  const values = lines.filter(Boolean).map((line) => JSON.parse(line));
  if (values.at(-1)?.error) throw new Refusal(values.at(-1).error);
  return values;
}
