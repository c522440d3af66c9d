// Places a graph in columns from left to right, with few crossings.
//
// Nodes have a `width` and a `height`, and get `x`, `y` and the width of their column.
// Edges have `from` and `to`. One that `isBack` closes a
// recursion and plays no part in the columns. Any other that closes a cycle is made one. Each edge gets the `lanes` by
// which it passes the columns between its ends, so that it runs behind no node.

const [COLUMN_GAP, ROW_GAP, MARGIN] = [36, 8, 16];

function layOut(nodes, edges) {
  const leaving = groups(edges, (edge) => edge.from);
  const entering = groups(edges, (edge) => edge.to);
  const forward = (side, node) => (side.get(node) ?? []).filter((edge) => !edge.isBack);

  const [order, open, seen] = [[], new Set(), new Set()];
  const visit = (node) => {
    seen.add(node);
    open.add(node);
    for (const edge of forward(leaving, node)) {
      if (open.has(edge.to)) edge.isBack = true;
      else if (!seen.has(edge.to)) visit(edge.to);
    }
    open.delete(node);
    order.push(node);
  };
  nodes.forEach((node) => seen.has(node) || visit(node));

  // Each node goes as far left as it can, and then moves up to its first reader.
  const sources = (node) => forward(entering, node).map((edge) => edge.from);
  const readers = (node) => forward(leaving, node).map((edge) => edge.to);
  for (const node of [...order].reverse()) node.column = most(sources(node), (source) => source.column + 1);
  for (const node of order) {
    if (readers(node).length) node.column = Math.min(...readers(node).map((reader) => reader.column)) - 1;
  }

  // Edges that leave one node, or go back to one, share their lanes.
  const [shared, links] = [new Map(), []];
  for (const edge of edges) {
    const [left, right] = edge.from.column <= edge.to.column ? [edge.from, edge.to] : [edge.to, edge.from];
    if (!shared.has(left)) shared.set(left, [[], []]);
    const lanes = shared.get(left)[Number(left === edge.to)];
    const length = Math.max(0, right.column - left.column - 1);
    while (lanes.length < length) {
      links.push([lanes.at(-1) ?? left, { column: left.column + lanes.length + 1, width: 0, height: 0 }]);
      lanes.push(links.at(-1)[1]);
    }
    if (left.column < right.column) links.push([lanes[length - 1] ?? left, right]);
    edge.lanes = left === edge.from ? lanes.slice(0, length) : lanes.slice(0, length).reverse();
  }
  const [byLeft, byRight] = [0, 1].map((end) => groups(links, (link) => link[end]));
  const before = (node) => (byRight.get(node) ?? []).map(([left]) => left);
  const after = (node) => (byLeft.get(node) ?? []).map(([, right]) => right);
  const all = [...nodes, ...[...shared.values()].flat(2)];
  const columns = [...groups(all, (node) => node.column)].sort(([one], [other]) => one - other).map(([, it]) => it);

  // A node wants to be level with its neighbours. Those that would overlap move apart as a block.
  const middle = (node) => node.y + node.height / 2;
  const settle = (column, neighbours) => {
    for (const node of column) {
      const near = neighbours(node);
      node.wanted = near.length ? sum(near, middle) / near.length - node.height / 2 : node.y;
    }
    column.sort((one, other) => one.wanted - other.wanted);
    const blocks = [];
    for (const node of column) {
      let block = { nodes: [node], top: node.wanted, height: node.height + ROW_GAP };
      while (blocks.length && blocks.at(-1).top + blocks.at(-1).height > block.top) {
        const above = blocks.pop();
        const joined = [...above.nodes, ...block.nodes];
        const top = (above.top * above.nodes.length + (block.top - above.height) * block.nodes.length) / joined.length;
        block = { nodes: joined, top, height: above.height + block.height };
      }
      blocks.push(block);
    }
    for (const block of blocks) block.nodes.reduce((y, node) => (node.y = y) + node.height + ROW_GAP, block.top);
  };
  all.forEach((node) => (node.y = 0));
  for (let sweep = 0; sweep < 6; sweep++) {
    columns.forEach((column) => settle(column, before));
    [...columns].reverse().forEach((column) => settle(column, after));
  }
  for (let sweep = 0; sweep < 20; sweep++) {
    // A pull towards the middle keeps parts that are loosely joined from drifting apart.
    const centre = { y: sum(all, middle) / all.length, height: 0 };
    columns.forEach((column) => settle(column, (node) => [...before(node), ...after(node), ...(node.height ? [centre] : [])]));
  }

  const top = all.reduce((least, node) => Math.min(least, node.y), Infinity);
  let left = MARGIN;
  for (const column of columns) {
    const width = most(column, (node) => node.width);
    for (const node of column) Object.assign(node, { x: left, y: node.y - top + MARGIN / 4, width });
    left += width + COLUMN_GAP;
  }
  return { width: left - COLUMN_GAP + MARGIN, height: most(all, (node) => node.y + node.height) + MARGIN / 4 };
}
