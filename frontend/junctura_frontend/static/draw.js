// Draws a Plotly figure in the page's theme. The offline report holds this file, so it imports nothing.

// The dark theme's --card and --ink.
const [DARK_PAPER, DARK_INK] = [[27, 34, 43], [228, 233, 239]];
const systemIsDark = matchMedia("(prefers-color-scheme: dark)");

function isDark() {
  const { theme } = document.documentElement.dataset;
  return theme ? theme === "dark" : systemIsDark.matches;
}

// In the dark, light colours turn dark and dark ones light. Mid-tones stay, and so do classes' colours.
export function themed(color) {
  if (!isDark() || !/^(#\w{6}$|rgb)/.test(color)) return color;
  const [red, green, blue, alpha = 1] = color.startsWith("#")
    ? color.match(/\w\w/g).map((pair) => parseInt(pair, 16))
    : color.match(/[\d.]+/g).map(Number);
  const brightness = 0.21 * red + 0.72 * green + 0.07 * blue;
  if (brightness > 80 && brightness < 170) return color;
  const shift = 255 - Math.max(red, green, blue) - Math.min(red, green, blue);
  const channels = [red, green, blue].map((channel, i) =>
    Math.round(DARK_PAPER[i] + ((channel + shift) / 255) * (DARK_INK[i] - DARK_PAPER[i])));
  return `rgba(${channels},${alpha})`;
}

// A copy, since Plotly writes into what it is given. Long arrays of data are shared.
function painted(value, isColor = false) {
  if (Array.isArray(value)) {
    const isData = !isColor && value.length > 3 && value[0]?.constructor !== Object;
    return isData ? value : value.map((item) => painted(item, isColor));
  }
  if (value?.constructor !== Object) return isColor && typeof value === "string" ? themed(value) : value;
  // White letters stand on a coloured mark, which keeps its colour.
  const isKept = (key, item) => key === "textfont" && item.color === "#FFFFFF";
  return Object.fromEntries(Object.entries(value).map(([key, item]) =>
    [key, isKept(key, item) ? item : painted(item, /color(s|scale|way)?$/.test(key))]));
}

export function draw(element, figure, fileName, config) {
  element.drawn = { figure, fileName, config };
  if (figure.layout.height) element.style.height = `${figure.layout.height}px`;
  const { data, layout } = painted(figure);
  return Plotly.react(element, data, layout, {
    responsive: true,
    displaylogo: false,
    // Plotly would otherwise offer to upload the figure to its makers.
    showSendToCloud: false,
    modeBarButtons: [["zoom2d", "pan2d", "resetScale2d"]],
    ...config,
  });
}

export function redrawAll() {
  for (const plot of document.querySelectorAll(".js-plotly-plot")) {
    if (plot.drawn) draw(plot, plot.drawn.figure, plot.drawn.fileName, plot.drawn.config);
  }
}

systemIsDark.addEventListener("change", redrawAll);
