// Stacked charts: bars for rounds, and areas for what changes over time.

// These can be told apart with any common colour blindness.
const COLOURS = ["#e8642c", "#3b7dd8", "#1fa187", "#e6b422", "#a566c4", "#6cc3ea"];
const REST = "var(--rest)";

// Round values from 0 to `top`. Sizes are round in powers of two.
function ticks(top, binary) {
  const power = binary ? 2 ** Math.floor(Math.log2(top / 4)) : 10 ** Math.floor(Math.log10(top / 4));
  const step = power * (binary ? [1, 2] : [1, 2, 5, 10]).find((factor) => power * factor * 4 >= top);
  return Array.from({ length: Math.floor(top / step + 1e-9) + 1 }, (_, at) => at * step);
}

// An empty chart with its vertical axis. `x` takes a fraction of the width, and `y` a value.
function frame(width, height, top, format) {
  const [left, right, above, below] = [62, 50, 8, 20];
  const x = (fraction) => left + fraction * (width - left - right);
  const y = (value) => height - below - (value / top) * (height - above - below);
  const grid = ticks(top, format === bytes).map((value) => [
    svg("line", { class: "grid", x1: x(0), x2: x(1), y1: y(value), y2: y(value) }),
    svg("text", { x: left - 6, y: y(value) + 4, "text-anchor": "end" }, format(value)),
  ]);
  const chart = svg("svg", { class: "chart", viewBox: `0 0 ${width} ${height}` }, grid);
  const add = (...children) => fill(chart, {}, children);
  const label = (fraction, text) => svg("text", { x: x(fraction), y: height - 5, "text-anchor": "middle" }, text);
  const spot = (from, to, title) =>
    svg("rect", { class: "spot", x: x(from), width: x(to) - x(from), y: above, height: y(0) - above }, svg("title", {}, title));
  return { x, y, add, label, spot };
}

// Each bar has a `label`, a `title`, `parts` of [colour, seconds], and `tuples`, which are drawn as a line.
function barChart(width, bars) {
  const top = most(bars, (bar) => sum(bar.parts, ([, seconds]) => seconds)) || 1;
  const { x, y, add, label, spot } = frame(width, 230, top, time);
  const [step, tuples] = [1 / bars.length, most(bars, (bar) => bar.tuples)];
  const thickness = Math.min(60, (x(step) - x(0)) * (bars.length > 150 ? 1 : 0.82));
  const labelled = Math.max(1, ticks(bars.length * 0.6)[1]);
  bars.forEach((bar, at) => {
    let base = 0;
    for (const [colour, seconds] of bar.parts) {
      const box = { x: x((at + 0.5) * step) - thickness / 2, width: thickness, y: y(base + seconds) };
      add(svg("rect", { ...box, height: y(0) - y(seconds), style: `fill:${colour}` }));
      base += seconds;
    }
    add(spot(at * step, (at + 1) * step, bar.title), at % labelled === 0 && label((at + 0.5) * step, bar.label));
  });
  const points = bars.map((bar, at) => `${x((at + 0.5) * step)},${y((top * bar.tuples) / (tuples || 1))}`);
  return add(svg("polyline", { class: "trace", points: points.join(" ") }), svg("text", { x: x(1) + 6, y: y(top) + 4 }, count(tuples)));
}

// Each point has `at`, a `title`, and `amounts` of bytes, one for each colour. A limit is drawn if it is in sight.
function areaChart(width, height, points, colours, seconds, limit) {
  const peak = most(points, (point) => sum(point.amounts, (amount) => amount)) || 1;
  const hasLimit = limit <= 3 * peak;
  const { x, y, add, label, spot } = frame(width, height, hasLimit ? Math.max(limit, peak) : peak, bytes);
  const edge = (layers) =>
    points.map((point) => `${x(point.at / seconds)},${y(sum(point.amounts.slice(0, layers), (amount) => amount))}`);
  return add(
    colours.map((colour, at) => svg("polygon", { points: [...edge(at + 1), ...edge(at).reverse()].join(" "), style: `fill:${colour}` })),
    hasLimit && svg("line", { class: "limit", x1: x(0), x2: x(1), y1: y(limit), y2: y(limit) }),
    hasLimit && svg("text", { x: x(1) + 6, y: y(limit) + 4 }, "budget"),
    ticks(seconds).map((at) => label(at / seconds, time(at))),
    points.map((point, at) => spot((points[at - 1]?.at ?? 0) / seconds, point.at / seconds, point.title)),
  );
}
