// Signing in, and choosing a password after an invitation or a reset.
// It imports nothing, since the other scripts are served only after a sign-in.

/** @param {string} selector */
const find = (selector) => /** @type {HTMLElement} */ (document.querySelector(selector));
const [nameInput, password] = /** @type {HTMLInputElement[]} */ (["#name", "#password"].map(find));
const [errors, button] = [".error", "button"].map(find);
let code = new URLSearchParams(location.hash.slice(1)).get("code");

/** @type {Sender<"post">} */
const post = async (path, body) => {
  const response = await fetch(`/api/v1${path}`, {
    method: "POST",
    headers: { "X-Junctura-Page": "1", "Content-Type": "application/json" },
    body: JSON.stringify(body),
  }).catch(() => {
    throw new Error("Junctura does not answer. Is it still running?");
  });
  if (!response.ok) throw new Error((await response.json()).detail);
  return JSON.parse((await response.text()) || "null");
};

/** @param {() => Promise<void>} action */
async function whileBusy(action) {
  errors.textContent = "";
  button.toggleAttribute("disabled", true);
  await action().catch((error) => errors.append(error.message));
  button.toggleAttribute("disabled", false);
}

async function offerNewPassword() {
  const holder = await post("/link-holder", { code: code ?? "" }).catch((error) => {
    code = null;
    throw error;
  });
  Object.assign(nameInput, { value: holder.name, readOnly: true });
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
    else await post("/sign-in", { name: nameInput.value, password: password.value });
    location.replace(location.hash.startsWith("#/") ? `/${location.hash}` : "/");
  });
});

// A link pasted over this page changes only the fragment.
addEventListener("hashchange", () => location.reload());
if (code) whileBusy(offerNewPassword);
else if (location.search.includes("code=")) errors.textContent = "That link no longer works.";
