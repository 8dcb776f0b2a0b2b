// Draws a Plotly figure in the page's theme, and saves it as a picture or as numbers.
// The offline report embeds this file, so it imports nothing.

// The dark theme's --card and --ink, as RGB.
const DARK_PAPER = [27, 34, 43];
const DARK_INK = [228, 233, 239];
const PNG_SCALE = 4;
/** @type {Record<string, string>} */
const ENTITIES = { "&lt;": "<", "&gt;": ">", "&amp;": "&", "&#123;": "{" };
const PLOTLY_CONFIG = {
  responsive: true,
  displaylogo: false,
  // Plotly would otherwise offer to upload the figure to its makers.
  showSendToCloud: false,
  modeBarButtons: [["zoom2d", "pan2d", "resetScale2d"]],
};

const darkSystem = matchMedia("(prefers-color-scheme: dark)");
darkSystem.addEventListener("change", redrawAll);

/** @param {string} name */
export function plotElement(name) {
  const plot = /** @type {Plot} */ (Object.assign(document.createElement("div"), { className: "plot" }));
  plot.dataset.name = name;
  return plot;
}

/** @param {Plot} plot @param {Figure} figure @param {string} fileName */
export function draw(plot, figure, fileName) {
  plot.drawn = { figure, fileName };
  if (figure.layout.height) plot.style.height = `${figure.layout.height}px`;
  const { data, layout } = /** @type {Figure} */ (themedCopy(figure));
  return Plotly.react(plot, data, layout, PLOTLY_CONFIG);
}

export function redrawAll() {
  for (const plot of /** @type {NodeListOf<Plot>} */ (document.querySelectorAll(".js-plotly-plot"))) {
    if (plot.drawn) draw(plot, plot.drawn.figure, plot.drawn.fileName);
  }
}

/** @param {Plot} plot */
export function saveButtons(plot) {
  const group = Object.assign(document.createElement("span"), { className: "saves" });
  for (const format of ["SVG", "PNG", "CSV"]) {
    const button = document.createElement("button");
    button.textContent = format;
    button.ariaLabel = `Save as ${format}`;
    button.title = format === "CSV" ? "Save the numbers" : "Save the figure";
    button.onclick = () => {
      if (!plot.drawn) return;
      if (format === "CSV") saveCsv(plot.drawn.figure, plot.drawn.fileName);
      else savePicture(plot, plot.drawn.figure, plot.drawn.fileName, format.toLowerCase());
    };
    group.append(button);
  }
  return group;
}

function isDark() {
  const { theme } = document.documentElement.dataset;
  return theme ? theme === "dark" : darkSystem.matches;
}

/** The dark theme inverts lightness and keeps hue. Mid-tones stay, and so do classes' colours. @param {string} color */
function themedColor(color) {
  if (!isDark() || !/^(#\w{6}$|rgb)/.test(color)) return color;
  const [red, green, blue, alpha = 1] = color.startsWith("#")
    ? (color.match(/\w\w/g) ?? []).map((pair) => parseInt(pair, 16))
    : (color.match(/[\d.]+/g) ?? []).map(Number);
  const luminance = 0.21 * red + 0.72 * green + 0.07 * blue;
  if (luminance > 80 && luminance < 170) return color;
  const shift = 255 - Math.max(red, green, blue) - Math.min(red, green, blue);
  const channels = [red, green, blue].map((channel, i) =>
    Math.round(DARK_PAPER[i] + ((channel + shift) / 255) * (DARK_INK[i] - DARK_PAPER[i])),
  );
  return `rgba(${channels},${alpha})`;
}

/**
 * A copy, since Plotly writes into what it is given. Long arrays of data are shared.
 * @param {unknown} value @returns {unknown}
 */
function themedCopy(value, isColor = false) {
  if (Array.isArray(value)) {
    const isData = !isColor && value.length > 3 && value[0]?.constructor !== Object;
    return isData ? value : value.map((item) => themedCopy(item, isColor));
  }
  if (value?.constructor !== Object) return isColor && typeof value === "string" ? themedColor(value) : value;
  const entries = Object.entries(value).map(([key, item]) => {
    // White letters stand on a coloured mark, which keeps its colour.
    const isOnMark = key === "textfont" && item.color === "#FFFFFF";
    return [key, isOnMark ? item : themedCopy(item, /color(s|scale|way)?$/.test(key))];
  });
  return Object.fromEntries(entries);
}

/**
 * On white whatever the theme, zoomed as on the screen and without the curves that are switched off.
 * @param {Plot} plot @param {Figure} figure @param {string} filename @param {string} format
 */
function savePicture(plot, figure, filename, format) {
  const { data, layout } = structuredClone(figure);
  for (const [i, curve] of data.entries()) {
    if (plot.data[i]?.visible === "legendonly") curve.visible = false;
  }
  const axes = /** @type {`${"x" | "y"}axis${string}`[]} */ (
    Object.keys(plot.layout).filter((key) => /^[xy]axis/.test(key))
  );
  for (const name of axes) {
    const range = plot.layout[name]?.range;
    if (range) layout[name] = { ...layout[name], range, autorange: false };
  }
  if (layout.scene) layout.scene.camera = plot.layout.scene?.camera;
  const size = { width: plot.clientWidth, height: plot.clientHeight, scale: format === "png" ? PNG_SCALE : 1 };
  return Plotly.downloadImage({ data, layout }, { format, filename, ...size });
}

/** @param {Figure} figure @param {string} fileName */
function saveCsv({ data, layout }, fileName) {
  const curves = data.map((curve) => curveColumns(curve, layout));
  const header = [...new Set(curves.flatMap(Object.keys))];
  const rows = curves.flatMap((columns, n) =>
    (Object.values(columns)[0] ?? []).map((_, i) => [
      data[n].name ?? n + 1,
      ...header.map((name) => columns[name]?.[i]),
    ]),
  );
  const lines = [["series", ...header], ...rows].map((row) => `${row.map(csvCell)}\n`);
  // Without the byte order mark, Excel garbles G₀.
  const href = URL.createObjectURL(new Blob(["\ufeff", lines.join("")], { type: "text/csv" }));
  Object.assign(document.createElement("a"), { href, download: `${fileName}.csv` }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

/** Strips Plotly's markup, restores a user's text, and keeps it from becoming a formula. @param {unknown} value */
function csvCell(value) {
  if (typeof value !== "string") return value ?? "";
  const text = value.replace(/<[^>]*>/g, "").replace(/&(lt|gt|amp|#123);/g, (entity) => ENTITIES[entity]);
  return `"${text.replace(/^[=+\-@\t\r]/, "'$&").replaceAll('"', '""')}"`;
}

/** A curve's points, as arrays under the titles of their axes. @param {Curve} curve @param {Layout} layout */
function curveColumns(curve, layout) {
  /** @type {Record<string, unknown[]>} */
  const columns = {};
  /** @param {string} name @param {unknown} values */
  function add(name, values) {
    if (Array.isArray(values)) columns[name in columns ? `${name} (2)` : name] = values.flat();
  }
  /** @param {"x" | "y" | "z"} key */
  function title(key) {
    const axis = layout.scene?.[`${key}axis`] ?? layout[`${key}axis${curve[`${key}axis`]?.slice(1) ?? ""}`];
    return (axis ?? curve.colorbar)?.title?.text || key;
  }
  if (Array.isArray(curve.z?.[0])) {
    const xs = coordinates(curve, "x", curve.z[0].length);
    const ys = coordinates(curve, "y", curve.z.length);
    add(title("x"), Array(ys.length).fill(xs));
    add(
      title("y"),
      ys.map((y) => Array(xs.length).fill(y)),
    );
    add(title("z"), curve.z);
    add("text", curve.text);
    return columns;
  }
  if (curve.y) add(title("x"), coordinates(curve, "x", curve.y.length));
  add(title("y"), curve.y);
  add(title("z"), curve.z);
  for (const key of ["r", "theta", "labels", "values", "text"]) add(key, curve[key]);
  for (const [key, bars] of Object.entries({ x: curve.error_x, y: curve.error_y })) {
    add(`${key} error above`, bars?.array);
    add(`${key} error below`, bars?.arrayminus ?? bars?.array);
  }
  return columns;
}

/**
 * Plotly takes the coordinates themselves, the edges of bins, or a start and a step.
 * @param {Curve} curve @param {"x" | "y"} key @param {number} length
 */
function coordinates(curve, key, length) {
  const given = curve[key];
  return Array.from({ length }, (_, i) => {
    if (!given) return (curve[`${key}0`] ?? 0) + i * (curve[`d${key}`] ?? 1);
    return given.length > length ? (Number(given[i]) + Number(given[i + 1])) / 2 : given[i];
  });
}
