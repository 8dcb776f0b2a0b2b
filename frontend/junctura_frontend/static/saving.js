// Saves a drawn figure as a picture or as numbers. The offline report holds this file too.

// On white whatever the theme, zoomed as on the screen and without the curves that are switched off.
function savePicture(plot, format) {
  const { data, layout } = structuredClone(plot.drawn.figure);
  data.forEach((curve, i) => plot.data[i]?.visible === "legendonly" && (curve.visible = false));
  for (const [name, axis] of Object.entries(plot.layout)) {
    if (/^[xy]axis/.test(name) && axis.range) {
      layout[name] = { ...layout[name], range: axis.range, autorange: false };
    }
  }
  if (layout.scene) layout.scene.camera = plot.layout.scene.camera;
  const size = { width: plot.clientWidth, height: plot.clientHeight, scale: format === "png" ? 4 : 1 };
  return Plotly.downloadImage({ data, layout }, { format, filename: plot.drawn.fileName, ...size });
}

const ESCAPES = { "&lt;": "<", "&gt;": ">", "&amp;": "&", "&#123;": "{" };

// Plotly's own markup goes, a user's text comes back as typed, and none of it becomes a formula.
function csvCell(value) {
  if (typeof value !== "string") return value ?? "";
  const text = value.replace(/<[^>]*>/g, "").replace(/&(lt|gt|amp|#123);/g, (code) => ESCAPES[code]);
  return `"${text.replace(/^[=+\-@\t\r]/, "'$&").replaceAll('"', '""')}"`;
}

// A curve's points, as arrays under the titles of their axes.
function columnsOf(curve, layout) {
  // Plotly takes the places themselves, the edges of bins, or a first place and a step.
  const places = (key, length) => Array.from({ length }, (_, i) => {
    const given = curve[key];
    if (!given) return (curve[`${key}0`] ?? 0) + i * (curve[`d${key}`] ?? 1);
    return given.length > length ? (given[i] + given[i + 1]) / 2 : given[i];
  });
  const title = (key) => {
    const axis = layout.scene?.[`${key}axis`] ?? layout[`${key}axis${curve[`${key}axis`]?.slice(1) ?? ""}`];
    return (axis ?? curve.colorbar)?.title?.text || key;
  };
  const columns = {};
  const add = (name, values) => values && (columns[name in columns ? `${name} (2)` : name] = values);
  if (Array.isArray(curve.z?.[0])) {
    const [xs, ys] = [places("x", curve.z[0].length), places("y", curve.z.length)];
    add(title("x"), curve.z.flatMap((row) => row.map((_, i) => xs[i])));
    add(title("y"), curve.z.flatMap((row, j) => row.map(() => ys[j])));
    add(title("z"), curve.z.flat());
    add("text", curve.text?.flat?.());
    return columns;
  }
  if (curve.y) add(title("x"), places("x", curve.y.length));
  for (const key of ["y", "z"]) add(title(key), curve[key]);
  for (const key of ["r", "theta", "labels", "values", "text"]) add(key, curve[key]?.flat?.());
  for (const key of ["x", "y"]) {
    add(`${key} error above`, curve[`error_${key}`]?.array);
    add(`${key} error below`, curve[`error_${key}`]?.arrayminus ?? curve[`error_${key}`]?.array);
  }
  return columns;
}

function saveNumbers(plot) {
  const { data, layout } = plot.drawn.figure;
  const curves = data.map((curve) => columnsOf(curve, layout));
  const header = [...new Set(curves.flatMap(Object.keys))];
  const rows = curves.flatMap((columns, n) => (Object.values(columns)[0] ?? []).map((_, i) =>
    [data[n].name ?? n + 1, ...header.map((name) => columns[name]?.[i])]));
  const lines = [["series", ...header], ...rows].map((row) => `${row.map(csvCell)}\n`);
  // Without the byte order mark, Excel garbles G₀.
  const href = URL.createObjectURL(new Blob(["\ufeff", lines.join("")], { type: "text/csv" }));
  Object.assign(document.createElement("a"), { href, download: `${plot.drawn.fileName}.csv` }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

export function saveButtons(plot) {
  const group = Object.assign(document.createElement("span"), { className: "saves" });
  for (const format of ["SVG", "PNG", "CSV"]) {
    group.append(Object.assign(document.createElement("button"), {
      textContent: format,
      ariaLabel: `Save as ${format}`,
      title: format === "CSV" ? "Save the numbers" : "Save the figure",
      onclick: () => plot.drawn && (format === "CSV" ? saveNumbers : savePicture)(plot, format.toLowerCase()),
    }));
  }
  return group;
}
