// The members of the store.

import { card, count, el, show, table } from "./dom.js";

export function members(root) {
  const body = el("div");
  root.append(el("h1", {}, "Members"), body);
  const row = (member) => [
    member.id,
    member.address,
    (member.leader ? "leader" : member.role) + (member.leaving ? ", leaving" : ""),
    el("span", { class: member.answers ? "good" : "bad" }, member.answers ? "answers" : "does not answer"),
  ];
  return ({ members, revision }) =>
    show(body, card(`At revision ${count(revision)}`, table(["Id", "Address", "Role", "State"], members.map(row))));
}
