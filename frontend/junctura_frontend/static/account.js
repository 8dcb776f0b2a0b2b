// Your name, password and API tokens.

import { call, get, post } from "./api.js";
import { card, errorBox, fill, guarded, h, table, when } from "./dom.js";
import { choice, editable, field, projectName, secretBox, smallForm, textInput } from "./people.js";

function nameCard(me) {
  const name = textInput({ value: me.name, autocomplete: "username" });
  const rename = async () => {
    await call("PATCH", "/me", { name: name.value });
    return "Saved.";
  };
  return h("section.card", null,
    h("h2", null, "Name"),
    smallForm(field("Your name", name, "You sign in with it, and the group sees it."), "Save name", rename));
}

function passwordCard(me) {
  const current = textInput({ type: "password", autocomplete: "current-password" });
  const chosen = textInput({ type: "password", autocomplete: "new-password", minlength: 12 });
  const currentField = field("Current password", current);
  const showCurrent = (hasOne) => (currentField.hidden = current.disabled = !hasOne);
  showCurrent(me.state === "active");
  const save = async () => {
    await call("PUT", "/me/password", { current: current.value, password: chosen.value });
    current.value = chosen.value = "";
    showCurrent(true);
    return "Saved. Your other browsers are signed out.";
  };
  const hint = "At least 12 characters. A few words will do.";
  return h("section.card", null,
    h("h2", null, "Password"),
    me.state !== "active" && h("p.quiet", null, "With a password, you need no sign-in link."),
    smallForm(h("div.fields", null, currentField, field("New password", chosen, hint)), "Save password", save));
}

async function tokensCard(projects) {
  const [list, shown, errors] = [h("div"), h("div"), errorBox()];
  const scopeOf = ({ upload_to }) => {
    const project = projects.find(({ id }) => id === upload_to);
    if (project) return `Only upload into ${projectName(project)}`;
    return upload_to ? "Nothing: its project is no longer shared with you" : "Everything that you may do";
  };
  const revoke = (token) => guarded(errors, async () => {
    if (!confirm(`Revoke “${token.name}”? Whatever uses it will stop working.`)) return;
    await call("DELETE", `/tokens/${token.id}`);
    fill(shown);
    await refresh();
  });
  async function refresh() {
    const rows = (await get("/tokens")).map((token) => [
      token.name,
      scopeOf(token),
      when(token.created_at),
      token.used_at ? new Date(token.used_at).toLocaleDateString(undefined, { dateStyle: "medium" }) : "Never",
      h("button.link", { onclick: revoke(token), "aria-label": `Revoke ${token.name}` }, "Revoke"),
    ]);
    fill(list, rows.length > 0 && table(["Token", "May do", "Made", "Last used", "Action"], rows));
  }

  const name = textInput({ placeholder: "STM in room 2" });
  const scopes = [null, ...editable(projects).map(({ id }) => id)];
  const scope = choice(scopes.map((id) => [id ?? "", scopeOf({ upload_to: id })]));
  const create = async () => {
    const token = await post("/tokens", { name: name.value, upload_to: scope.value || null });
    fill(shown, secretBox(`Copy the token “${token.name}” now. It is not shown again.`, token.secret));
    name.value = "";
    await refresh();
  };
  await refresh();
  const fields = h("div.fields", null,
    field("What it is for", name),
    field("It may do", scope, "Let an instrument’s PC only upload."));
  return card("API tokens",
    h("p.quiet", null, "For notebooks, scripts and instruments."),
    list, errors, smallForm(fields, "Make a token", create), shown);
}

export async function accountView(page) {
  const [me, projects] = await Promise.all([get("/me"), get("/projects")]);
  fill(page,
    h("h1", null, "Your account"),
    h("div.grid", null, nameCard(me), passwordCard(me), await tokensCard(projects)));
}
