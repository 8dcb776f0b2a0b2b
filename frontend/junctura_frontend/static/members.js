// The group's members, and what an administrator may do with them.

import { call, get, post } from "./api.js";
import { card, errorBox, fill, guarded, h, table, when } from "./dom.js";
import { choice, field, secretBox, smallForm, textInput } from "./people.js";

const STATES = {
  active: ["succeeded", "active"],
  "no password": ["queued", "no password yet"],
  disabled: ["cancelled", "disabled"],
};

const linkBox = ({ name, link }) =>
  secretBox(
    `Send this link to ${name}, to choose a password. It works once, for 7 days, and is not shown again.`,
    new URL(link, location.origin).href);

function handOverForm(member, members) {
  const heirs = members.filter(({ state }) => state !== "disabled");
  const heir = choice(heirs.map(({ id, name }) => [id, name]));
  const fields = h("div.fields", null,
    field(`Give all of ${member.name}’s projects to`, heir, "The private ones too."));
  return smallForm(fields, "Hand over", async () => {
    await post(`/members/${member.id}/hand-over`, { to: heir.value });
    return "Handed over.";
  });
}

function actionsOn(member, members, shown, button) {
  const change = (body) => () => call("PATCH", `/members/${member.id}`, body);
  if (member.state === "disabled") {
    return [
      button("Enable", change({ disabled: false })),
      button("Hand over projects", () => fill(shown, handOverForm(member, members))),
    ];
  }
  const isNew = member.state !== "active";
  const reset = async () => {
    const question = `End ${member.name}’s password, sign-ins and tokens? Tokens that only upload go on working.`;
    if (isNew || confirm(question)) fill(shown, linkBox(await post(`/members/${member.id}/reset`)));
  };
  const disable = () =>
    confirm(`Disable ${member.name}? Their tokens stop too, also on instruments. Their data stay.`) &&
    change({ disabled: true })();
  return [
    button(isNew ? "New link" : "Reset password", reset),
    button(member.administrator ? "Make a member" : "Make an administrator", change({ administrator: !member.administrator })),
    button("Disable", disable),
  ];
}

function inviteCard(refresh) {
  const name = textInput({ autocomplete: "off" });
  const role = choice([["", "Member"], ["yes", "Administrator"]]);
  const shown = h("div");
  const invite = async () => {
    fill(shown, linkBox(await post("/members", { name: name.value, administrator: Boolean(role.value) })));
    name.value = "";
    await refresh();
  };
  const fields = h("div.fields", null,
    field("Their name", name, "They sign in with it, and can change it."),
    field("Role", role, "Administrators invite, reset and disable."));
  return card("Invite someone", smallForm(fields, "Make an invitation link", invite), shown);
}

export async function membersView(page) {
  const me = await get("/me");
  const [list, shown, errors] = [h("div"), h("div"), errorBox()];
  const button = (label, action) => {
    const onclick = guarded(errors, async () => {
      fill(shown);
      await action();
      await refresh();
    });
    return h("button.link", { onclick }, label);
  };
  async function refresh() {
    const members = await get("/members");
    const rows = members.map((member) => {
      const [style, state] = STATES[member.state];
      const actions = member.id === me.id
        ? h("a", { href: "#/account" }, "Your account")
        : me.administrator && actionsOn(member, members, shown, button);
      return [
        member.name,
        member.administrator ? "Administrator" : "Member",
        h(`span.state.${style}`, null, state),
        when(member.created_at),
        h("div.row.inner", null, actions),
      ];
    });
    fill(list, table(["Name", "Role", "State", "Added", "Actions"], rows));
  }
  await refresh();
  fill(page,
    h("h1", null, "Members"),
    me.state !== "active" && h("p.quiet", null,
      "You signed in by link. ", h("a", { href: "#/account" }, "Choose your name and a password"), " before you invite others."),
    h("div.grid", null, card("The group", list, errors, shown), me.administrator && inviteCard(refresh)));
}
