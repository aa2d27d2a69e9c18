// All but the first plots are drawn as they come into view, so that a report of many channels opens at once.
const draw = (plot) => {
  if (plot.dataset.drawn) return;
  plot.dataset.drawn = "yes";
  const { data, layout } = JSON.parse(plot.nextElementSibling.textContent);
  Plotly.newPlot(plot, data, layout, {
    responsive: true,
    displaylogo: false,
    doubleClick: "autosize",
    modeBarButtons: [["zoom2d", "pan2d", "autoScale2d", "resetScale2d", "toImage"]],
  });
};
const watcher = new IntersectionObserver(
  (entries) => entries.filter((entry) => entry.isIntersecting).forEach((entry) => draw(entry.target)),
  { rootMargin: "800px" },
);
const plots = document.querySelectorAll(".plot");
const unfolded = () => [...plots].filter((plot) => !plot.closest("details:not([open])"));
unfolded().slice(0, 8).forEach(draw);
plots.forEach((plot) => watcher.observe(plot));
addEventListener("beforeprint", () => unfolded().forEach(draw));
