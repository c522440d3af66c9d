// The flow graph: boxes for compute operators and rounded ones for data operators, the hotter the redder.

// The width of a character of a node, and the most characters of a line.
const [CHARACTER, LONGEST_LABEL] = [6.7, 26];

// `describe` gives the `lines`, the `title` and the `heat` of an operator, and `feedsBack` says whether a compute
// operator closes a recursion. Gives the drawing, with its natural size.
function drawGraph(compute, data, { describe, feedsBack, isChosen, choose }) {
  const nodes = new Map([...data, ...compute].map((operator) => {
    const { lines, title, heat } = describe(operator);
    const shown = lines.map((line) => clip(line, LONGEST_LABEL));
    const width = most(shown, (line) => line.length) * CHARACTER + 20;
    return [operator.id, { operator, lines: shown, title, heat, width, height: 14 * lines.length + 8 }];
  }));
  const edges = compute.flatMap((operator) => {
    const node = nodes.get(operator.id);
    const reads = operator.reads.map((read) =>
      ({ from: nodes.get(read.operator), to: node, title: [read.rows, ...read.properties].join(", ") }));
    const write = { from: node, to: nodes.get(operator.writes), title: `${count(operator.rows)} rows`, isBack: feedsBack(operator) };
    return [...reads, write].filter((edge) => edge.from && edge.to).map((edge) => ({ ...edge, operator }));
  });
  const { width, height } = layOut([...nodes.values()], edges);

  const drawEdge = ({ from, to, lanes, title, isBack, operator }) => {
    const goesLeft = to.x <= from.x;
    const entry = (node) => (goesLeft ? node.x + node.width : node.x);
    const exit = (node) => (goesLeft ? node.x : node.x + node.width);
    // An edge back runs a little lower, clear of the one that it answers.
    const level = (node) => node.y + node.height * (goesLeft ? 0.75 : 0.5);
    const stops = [from, ...lanes, to];
    const d = `M${exit(from)},${level(from)}` + stops.slice(1).map((node, at) => {
      const middle = (exit(stops[at]) + entry(node)) / 2;
      return `C${middle},${level(stops[at])} ${middle},${level(node)} ${entry(node)},${level(node)}${node === to ? "" : `H${exit(node)}`}`;
    }).join("");
    const chosen = [operator, from.operator, to.operator].some(isChosen);
    const kind = `edge${isBack ? " back" : ""}${chosen ? " chosen" : ""}`;
    return svg("path", { class: kind, d, "marker-end": "url(#arrow)" }, svg("title", {}, title));
  };
  const drawNode = ({ operator, lines, title, heat, x, y, width, height }) => {
    const isData = "backing" in operator;
    const colour = `color-mix(in srgb, var(--hot) ${Math.round(80 * heat)}%, var(${isData ? "--data" : "--card"}))`;
    const kind = isChosen(operator) ? "node chosen" : "node";
    return svg("g", { class: kind, transform: `translate(${x} ${y})`, ...pickable(() => choose(operator)) },
      svg("title", {}, title),
      svg("rect", { width, height, rx: isData ? 15 : 2, style: `fill:${colour}` }),
      lines.map((line, at) =>
        svg("text", { class: at === 0 && lines.length > 1 ? "title" : undefined, x: width / 2, y: 15 + 14 * at, "text-anchor": "middle" }, line)));
  };
  const arrow = { id: "arrow", viewBox: "0 0 8 8", refX: 8, refY: 4, markerWidth: 8, markerHeight: 8, markerUnits: "userSpaceOnUse", orient: "auto" };
  const drawing = svg("svg", { viewBox: `0 0 ${width} ${height}` },
    svg("marker", arrow, svg("path", { d: "M0,0.5 8,4 0,7.5z" })), edges.map(drawEdge), [...nodes.values()].map(drawNode));
  return { drawing, width, height };
}
