// Building elements. Text only ever enters as text nodes, so a user's words cannot become markup.

const present = (children) => children.flat(Infinity).filter((child) => child || child === 0);

// h("a.button", { href }, "text", child): a tag with classes, attributes or on-handlers, children.
export function h(selector, attributes, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes);
  for (const [name, value] of Object.entries(attributes ?? {})) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (value !== false && value != null) element.setAttribute(name, value);
  }
  return fill(element, children);
}

export function fill(element, ...children) {
  element.replaceChildren(...present(children));
  return element;
}

// Messages put the names of options between backticks.
export const withCode = (text) =>
  String(text ?? "").split(/`([^`]+)`/).map((part, i) => (i % 2 ? h("code", null, part) : part));

export const errorBox = (message) => h("p.error", { role: "alert" }, withCode(message));

// An event handler that shows what goes wrong in `box`, and cannot be set off twice at once.
export function guarded(box, action) {
  let busy = false;
  return async (event) => {
    if (["submit", "drop"].includes(event?.type)) event.preventDefault();
    if (busy) return;
    busy = true;
    box.textContent = "";
    try {
      await action(event);
    } catch (error) {
      fill(box, withCode(error.message));
    } finally {
      busy = false;
    }
  };
}

export function table(header, rows) {
  const cells = (tag, row) => h("tr", null, row.map((cell) => h(tag, null, cell)));
  const body = h("tbody", null, rows.map((row) => cells("td", row)));
  return h("div.scroll", { tabindex: 0 }, h("table", null, h("thead", null, cells("th", header)), body));
}

export const pairs = (entries) =>
  h("dl", null, entries.map(([name, value]) => [h("dt", null, name), h("dd", null, withCode(value))]));

export const notes = (texts) =>
  texts.length > 0 && h("ul.notes", null, texts.map((text) => h("li", null, withCode(text))));

export const reloadView = () => dispatchEvent(new Event("hashchange"));

export const card = (title, ...children) => h("section.card.wide", null, h("h2", null, title), children);

export const empty = (title, ...hints) =>
  h("div.empty", null, h("b", null, title), hints.map((hint) => hint && h("p", null, hint)));

export function swatch(color) {
  const element = h("span.swatch");
  element.style.background = color;
  return element;
}

// Calls `action` once, when the element first comes near the screen.
export function whenNear(element, action) {
  const observer = new IntersectionObserver((entries) => {
    if (!entries.some((entry) => entry.isIntersecting)) return;
    observer.disconnect();
    action();
  }, { rootMargin: "300px" });
  observer.observe(element);
}

export const stateChip = (state) => h(`span.state.${state}`, null, state);

export const when = (time) =>
  new Date(time).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });

export const day = (time) => new Date(time).toLocaleDateString(undefined, { dateStyle: "medium" });

export const counted = (count, noun) => `${count.toLocaleString()} ${noun}${count === 1 ? "" : "s"}`;

export const options = (entries) => entries.map(([value, text]) => h("option", { value }, text));

export function filePicker(label, attributes, onpick) {
  const input = h("input", { type: "file", hidden: true, "aria-label": label, ...attributes });
  input.addEventListener("change", async () => {
    await onpick([...input.files]);
    input.value = "";
  });
  return [h("button", { type: "button", onclick: () => input.click() }, label), input];
}
