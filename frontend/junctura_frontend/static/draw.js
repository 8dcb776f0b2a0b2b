// Draws a Plotly figure. The offline report holds this file too, so it imports nothing.

export function draw(element, figure, fileName) {
  const saveAs = (format, scale) => ({
    name: `Save as ${format.toUpperCase()}`,
    icon: format === "svg" ? Plotly.Icons.disk : Plotly.Icons.camera,
    click: (plot) => Plotly.downloadImage(plot, { format, scale, filename: fileName }),
  });
  if (figure.layout.height) element.style.height = `${figure.layout.height}px`;
  return Plotly.react(element, figure.data, figure.layout, {
    responsive: true,
    displaylogo: false,
    // Plotly would otherwise offer to upload the figure to its makers.
    showSendToCloud: false,
    modeBarButtons: [["zoom2d", "pan2d", "resetScale2d"], [saveAs("png", 3), saveAs("svg", 1)]],
  });
}
