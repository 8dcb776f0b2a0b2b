// Signing in, and choosing a password after an invitation or a reset.
// It imports nothing, since the other scripts are served only after a sign-in.

const find = (selector) => document.querySelector(selector);
const [name, password, errors, button] = ["#name", "#password", ".error", "button"].map(find);
let code = new URLSearchParams(location.hash.slice(1)).get("code");

async function post(path, body) {
  const response = await fetch(`/api/v1${path}`, {
    method: "POST",
    headers: { "X-Junctura-Page": "1", "Content-Type": "application/json" },
    body: JSON.stringify(body),
  }).catch(() => {
    throw new Error("Junctura does not answer. Is it still running?");
  });
  if (!response.ok) throw new Error((await response.json()).detail);
  return response;
}

async function whileBusy(action) {
  errors.textContent = "";
  button.disabled = true;
  await action().catch((error) => (errors.textContent = error.message));
  button.disabled = false;
}

async function offerNewPassword() {
  const response = await post("/link-holder", { code }).catch((error) => {
    code = null;
    throw error;
  });
  Object.assign(name, { value: (await response.json()).name, readOnly: true });
  Object.assign(password, { autocomplete: "new-password", minLength: 12 }).focus();
  find("h1 span").textContent = "Choose a password";
  button.textContent = "Save and sign in";
  find("#advice").hidden = false;
  find("#help").hidden = true;
}

find("form").addEventListener("submit", (event) => {
  event.preventDefault();
  whileBusy(async () => {
    if (code) await post("/set-password", { code, password: password.value });
    else await post("/sign-in", { name: name.value, password: password.value });
    location.replace(location.hash.startsWith("#/") ? `/${location.hash}` : "/");
  });
});

// A link pasted over this page changes only the fragment.
addEventListener("hashchange", () => location.reload());
if (code) whileBusy(offerNewPassword);
else if (location.search.includes("code=")) errors.textContent = "That link no longer works.";
