// The sections of the page. One rule or operator is chosen at a time, and every section follows that choice.

const section = (id) => document.getElementById(id);
const profile = JSON.parse(section("profile").textContent);
const { rules, compute_operators: compute, data_operators: data } = profile;
const byId = new Map([...rules, ...compute, ...data].map((item) => [item.id, item]));
const operatorsOf = groups(compute, (operator) => operator.rule);
const writersOf = groups(compute, (operator) => operator.writes);
const ranked = largestFirst(rules, (rule) => rule.seconds);
const hottest = largestFirst(compute, (operator) => operator.seconds);
const stoppedIn = byId.get(profile.position?.rule);

const PARTS = {
  loading: "#6cc3ea", planning: "#a566c4", indexing: "#e6b422", joining: "#e8642c", committing: "#3b7dd8", writing: "#1fa187", other: REST,
};

const SYMBOLS = "#8391a7";

// How many of the hottest compute operators the graph may show. More than the last cannot be read.
const GRAPH_SIZES = [4, 12, 40, 120, 400];

const state = {
  chosen: stoppedIn ?? ranked[0],
  filter: "",
  graphSize: compute.length <= GRAPH_SIZES[1] ? GRAPH_SIZES[1] : GRAPH_SIZES[0],
  zoom: 1,
  stratum: undefined,
};

function share(seconds) {
  const percent = (100 * seconds) / (profile.seconds || 1);
  return `${percent.toFixed(percent < 9.95 ? 1 : 0)}%`;
}

const timeAndShare = (seconds) => `${time(seconds)} · ${share(seconds)}`;
const shortPlace = (rule) => rule.place.replace(/^.*\//, "").replace(/:\d+$/, "");
const line = (rule) => rule.place.split(":").at(-2);
const dataName = (operator) => `${operator.flow}(${operator.columns.join(", ")})`;
const isData = (item) => item && "backing" in item;
const isTemporary = (operator) => operator.flow.startsWith("temporary:");
const isCopy = (operator) => !operator.rule && operator.reads.length > 0 && operator.writes;
const chosenRule = () => (state.chosen && "text" in state.chosen ? state.chosen : byId.get(state.chosen?.rule));
const roundRange = (first, last) => (first === last ? `round ${first}` : `rounds ${first} to ${last}`);
const partsOf = (parts) => Object.entries(PARTS).filter(([name]) => parts[name] > 0).map(([name, colour]) => [colour, parts[name], name]);
const link = (item, text) => html("a", pickable(() => choose(item, true)), text);
const ruleLink = (rule) => link(rule, shortPlace(rule));
const rowOf = (reveal) => (item) =>
  ({ "data-id": item.id, class: item === state.chosen || item === chosenRule() ? "chosen" : undefined, ...pickable(() => choose(item, reveal)) });

function choose(item, reveal) {
  state.chosen = item;
  for (const row of document.querySelectorAll("tr[data-id]")) {
    row.classList.toggle("chosen", [item.id, item.rule].includes(row.dataset.id));
  }
  if (profile.rounds.some((span) => span.stratum === item.stratum)) state.stratum = item.stratum;
  [showDetail, showGraph, showRounds, showSpace].forEach((show) => show());
  if (reveal) section("detail").scrollIntoView({ block: "nearest", behavior: "smooth" });
}

function whereItStopped() {
  const { phase, relation, stratum, round } = profile.position;
  if (phase === "starting") return "before it read any data";
  if (phase !== "evaluating") return [`while ${phase} `, relation && html("code", {}, relation)];
  const place = `in stratum ${stratum} of ${profile.all_strata}${round ? `, round ${round}` : ""}`;
  return [place, stoppedIn && [", at ", ruleLink(stoppedIn), ": ", html("code", {}, clip(stoppedIn.text, 200))]];
}

function showSummary() {
  document.title = `${profile.program}: Draupnir profile`;
  const figure = (value, label) => html("span", { class: "figure" }, html("b", {}, value), " ", faint(label));
  const verdict = { running: "The run had not ended when this was written", interrupted: "The run was interrupted", failed: "The run failed" };
  const parts = partsOf(profile.parts);
  replace(section("summary"),
    html("div", { class: "bar" },
      html("h1", { title: profile.program }, profile.program.replace(/^.*\//, "")),
      html("span", { class: `outcome ${profile.outcome}` }, profile.outcome),
      figure(time(profile.seconds), profile.threads > 0 && `on ${plural(profile.threads, "thread")}`),
      figure(count(profile.tuples), "tuples"),
      figure(count(profile.derived), "rows derived"),
      profile.budget > 0 && figure(bytes(profile.peak_memory), `at most, of ${bytes(profile.budget)}`),
      profile.spilled > 0 && figure(bytes(profile.spilled), "spilled"),
      profile.threads > 1 && profile.span > 0 && figure((profile.work / profile.span).toFixed(1), "work over span")),
    profile.thrashing && html("div", { class: "banner interrupted" },
      html("b", {}, `${bytes(profile.read_back)} were read back from disk`), ", most of all by ",
      ruleLink(profile.rules.find((rule) => rule.id === profile.thrashing.rule)),
      `. A memory budget of ${bytes(profile.thrashing.budget)} would hold all that it reads.`),
    profile.position && html("div", { class: `banner ${profile.outcome}` },
      html("b", {}, `${verdict[profile.outcome]} after ${time(profile.seconds)}`), ", ", whereItStopped(),
      profile.error && html("pre", {}, profile.error)),
    stack(parts, profile.seconds),
    legend(parts.map(([colour, seconds, name]) => [colour, `${name} ${share(seconds)}`])));
}

function showRules() {
  const columns = [
    ["Time", "number", (rule) => time(rule.seconds)],
    ["Share", "number", (rule) => html("b", {}, share(rule.seconds))],
    ["", "", (rule) => stack(partsOf(rule.parts), ranked[0].seconds)],
    ["Derived", "number", (rule) => count(rule.derived)],
    ["Line", "number", (rule) => html("span", { title: rule.place }, line(rule))],
    ["Rule", "text", (rule) => html("code", { title: rule.text }, rule.text)],
  ];
  const list = html("div");
  const update = () => {
    const found = ranked.filter((rule) => `${rule.place} ${rule.relation} ${rule.text}`.toLowerCase().includes(state.filter));
    replace(list, found.length ? table(columns, found, rowOf(false)) : faint(rules.length ? "No rule has that text." : "No rule ran."));
  };
  const input = ({ target }) => {
    state.filter = target.value.toLowerCase();
    update();
  };
  const search = html("input", { type: "search", placeholder: "Find a rule", "aria-label": "Find a rule", input });
  replace(section("rules"), heading("Rules, the slowest first", faint(plural(rules.length, "rule")), search), list);
  update();
}

function stage(operator) {
  const reads = [...new Set(operator.reads.map((read) => byId.get(read.operator)))];
  const delta = operator.reads.find((read) => read.rows === "delta");
  return html("div", { class: operator === state.chosen ? "stage chosen" : "stage" },
    operator.steps.map((step) => html("code", {}, step)),
    faint(`${timeAndShare(operator.seconds)} · ${count(operator.rows)} rows · ${plural(operator.times_run, "run")}`,
      delta && ` on the delta of ${byId.get(delta.operator).flow}`,
      operator.times_broken > 0 && `, ${operator.times_broken} of them in two halves to read the disk in order`,
      reads.map((read, at) => [at ? ", " : " · reads ", link(read, dataName(read)), ` [${read.backing}]`])));
}

function ruleDetail(rule) {
  const plans = [...groups(operatorsOf.get(rule.id) ?? [], (operator) => operator.plan).values()];
  const seconds = (stages) => sum(stages, (operator) => operator.seconds);
  const when = ([{ runs, rounds }]) => (runs === "each round" ? roundRange(...rounds) : runs);
  const isRest = ([{ reads }]) => reads.some((read) => isTemporary(byId.get(read.operator)));
  return [
    heading(shortPlace(rule), faint(`adds to ${rule.relation} in stratum ${rule.stratum}`)),
    html("code", {}, rule.text),
    legend(partsOf(rule.parts).map(([colour, seconds, name]) => [colour, `${name} ${time(seconds)}`])),
    largestFirst(plans, seconds).map((stages) =>
      [html("h3", {}, `Plan ${stages[0].plan}, ${when(stages)}: ${time(seconds(stages))} `, isRest(stages) && faint("the end of another, planned anew")),
        stages.map(stage)]),
    html("p", {}, faint(`Planned ${plural(rule.times_planned, "time")}.`, !profile.all_operators && " This profile leaves out some cheap plans.")),
  ];
}

function dataDetail(operator) {
  const name = (user) => (user.rule ? shortPlace(byId.get(user.rule)) : user.steps[0]);
  const users = (title, list) => {
    const named = largestFirst(groups(list, name), ([, same]) => sum(same, (user) => user.seconds));
    return named.length > 0 && html("p", {}, title, named.slice(0, 100).map(([text, same], at) =>
      [at ? ", " : "", link(largestFirst(same, (user) => user.seconds)[0], text)]), named.length > 100 && ` and ${named.length - 100} more`);
  };
  return [
    heading(dataName(operator), faint(`${operator.backing}, ${operator.role}`)),
    html("p", {}, `At most ${plural(operator.rows, "row")}, ${bytes(operator.peak_memory)} in memory and ${bytes(operator.peak_disk)} on disk.`,
      operator.seconds > 0 && ` Its commits took ${time(operator.seconds)}.`),
    users("Written by ", writersOf.get(operator.id) ?? []),
    users("Read by ", compute.filter((reader) => reader.reads.some((read) => read.operator === operator.id))),
  ];
}

function showDetail() {
  const [item, rule] = [state.chosen, chosenRule()];
  const content = rule ? ruleDetail(rule) : isData(item) ? dataDetail(item) : item && [heading("Compute operator"), stage(item)];
  const box = html("div", { class: "scroll", style: "max-height:325px;position:relative" }, content || faint("Nothing ran."));
  replace(section("detail"), box);
  const chosen = box.querySelector(".stage.chosen");
  if (chosen && chosen.offsetTop + chosen.offsetHeight > box.clientHeight) box.scrollTop = chosen.offsetTop - 30;
}

// The hottest compute operators and those of the choice, with their data operators and what fills those on the way.
function operatorsInView() {
  const [item, limit] = [state.chosen, state.graphSize];
  const isOurs = (operator) => operator === item || (operator.rule && operator.rule === chosenRule()?.id) ||
    (isData(item) && (operator.writes === item.id || operator.reads.some((read) => read.operator === item.id)));
  const shown = new Set([...hottest.slice(0, limit), ...hottest.filter(isOurs).slice(0, isData(item) ? limit : Math.ceil(limit / 4))]);
  if (item && "steps" in item) shown.add(item);
  const held = new Set(isData(item) ? [item] : []);
  for (const operator of shown) {
    for (const id of [...operator.reads.map((read) => read.operator), operator.writes].filter(Boolean)) {
      held.add(byId.get(id));
      (writersOf.get(id) ?? []).filter(isCopy).forEach((copy) => shown.add(copy));
      if (!isTemporary(byId.get(id))) continue;
      // A temporary gets one stage on each side, so that a rule is whole from its body to its head.
      const stages = largestFirst(operatorsOf.get(operator.rule), (other) => other.seconds);
      for (const side of [(other) => other.writes === id, (other) => other.reads.some((read) => read.operator === id)]) {
        const found = stages.filter(side);
        if (found.length && !found.some((other) => shown.has(other))) shown.add(found.find((other) => other.plan === operator.plan) ?? found[0]);
      }
    }
  }
  return [[...shown], [...held]];
}

function describe(operator) {
  const heat = Math.sqrt(Math.min(1, operator.seconds / (hottest[0].seconds || 1)));
  if (isData(operator)) {
    const size = operator.peak_memory ? ` · ${bytes(operator.peak_memory)}` : "";
    const disk = operator.peak_disk ? [`${bytes(operator.peak_disk)} on disk`] : [];
    const title = `${dataName(operator)}\n${operator.role}\n${plural(operator.rows, "row")}\ncommits: ${time(operator.seconds)}`;
    return { lines: [dataName(operator), `${operator.backing} ${count(operator.rows)}${size}`, ...disk], title, heat };
  }
  const rule = byId.get(operator.rule);
  const title = [...(rule ? [rule.place, rule.text, ""] : []), ...operator.steps, timeAndShare(operator.seconds)].join("\n");
  if (isCopy(operator)) return { lines: ["copy"], title, heat };
  return { lines: [rule ? `line ${line(rule)}, plan ${operator.plan}` : operator.steps[0] ?? "", timeAndShare(operator.seconds)], title, heat };
}

function showGraph() {
  if (!compute.length) return replace(section("graph"), heading("Flow graph"), faint("No operator was recorded."));
  const [shown, held] = operatorsInView();
  const members = new Set(profile.strata.flatMap((stratum) => stratum.relations.map((name) => `${stratum.stratum} ${name}`)));
  const read = new Set(shown.flatMap((operator) => operator.reads.map((it) => it.operator)));
  const { drawing, width } = drawGraph(shown, held, {
    describe,
    feedsBack: ({ runs, stratum, writes }) => runs !== "once" && read.has(writes) && members.has(`${stratum} ${byId.get(writes)?.flow}`),
    isChosen: (operator) => operator === state.chosen || (operator.rule && operator.rule === state.chosen?.id),
    choose: (operator) => choose(operator, true),
  });
  // It fits the page unless that would make it too small to read.
  drawing.setAttribute("width", width * state.zoom * Math.max(0.7, Math.min(1.1, (section("graph").clientWidth - 46) / width)));
  const change = (changes) => showGraph(Object.assign(state, changes));
  const sizes = GRAPH_SIZES.filter((_, at) => at === 0 || GRAPH_SIZES[at - 1] < compute.length)
    .map((size) => [size, size >= compute.length ? "All operators" : `The ${size} hottest`]);
  const zoom = (label, text, factor) => html("button", { "aria-label": label, click: () => change({ zoom: state.zoom * factor }) }, text);
  const { scrollLeft = 0, scrollTop = 0 } = section("graph").querySelector(".canvas") ?? {};
  const canvas = html("div", { class: "canvas" }, drawing);
  replace(section("graph"),
    heading("Flow graph",
      faint(`${shown.length} of ${plural(compute.length, "compute operator")}. Rounded nodes hold data, red is time, and dashes close a recursion.`),
      menu("Operators to show", sizes, state.graphSize, (size) => change({ graphSize: Number(size) })),
      zoom("Zoom out", "−", 0.8), zoom("Zoom in", "+", 1.25)),
    canvas);
  canvas.scrollTo(scrollLeft, scrollTop);
  const [node, box] = [drawing.querySelector(".node.chosen")?.getBoundingClientRect(), canvas.getBoundingClientRect()];
  if (node && (node.left < box.left || node.right > box.right || node.top < box.top || node.bottom > box.bottom)) {
    canvas.scrollBy(node.left - box.left - box.width / 2, node.top - box.top - box.height / 2);
  }
}

// As many of some items as there are colours, with the chosen one among them.
function coloured(items, chosen) {
  const first = items.slice(0, COLOURS.length);
  return items.includes(chosen) && !first.includes(chosen) ? [...first.slice(0, -1), chosen] : first;
}

function showRounds() {
  const spansOf = groups(profile.rounds, (span) => span.stratum);
  const strata = largestFirst(profile.strata.filter((it) => spansOf.has(it.stratum)), (it) => it.seconds);
  if (!strata.length) return replace(section("rounds"), heading("Rounds"), faint("No recursion ran."));
  const stratum = strata.find((it) => it.stratum === state.stratum) ?? strata[0];
  const shown = coloured(ranked.filter((rule) => rule.stratum === stratum.stratum), chosenRule());
  const bars = spansOf.get(stratum.stratum).map((span) => {
    const parts = shown.map((rule, at) => [COLOURS[at], span.rules.find(([id]) => id === rule.id)?.[1] ?? 0]);
    const rest = Math.max(0, span.seconds - sum(parts, ([, seconds]) => seconds));
    const title = [
      `${roundRange(span.first, span.last)}: ${time(span.seconds)}, ${count(span.derived)} rows derived, ${count(span.tuples)} new tuples`,
      ...span.rules.slice(0, 6).map(([id, seconds, derived]) => `${shortPlace(byId.get(id))}: ${time(seconds)}, ${count(derived)} rows`),
    ].join("\n");
    return { label: span.first < 1e4 ? String(span.first) : count(span.first), title, tuples: span.tuples, parts: [...parts, [REST, rest]].filter(([, seconds]) => seconds > 0) };
  });
  const choices = strata.map((it) => [it.stratum, `Stratum ${it.stratum}: ${clip(it.relations.join(", "), 36)}, ${time(it.seconds)}`]);
  replace(section("rounds"),
    heading("Rounds", menu("Stratum", choices, stratum.stratum, (number) => showRounds((state.stratum = Number(number))))),
    barChart(section("rounds").clientWidth - 28, bars),
    legend([...shown.map((rule, at) => [COLOURS[at], link(rule, `line ${line(rule)}`)]), [REST, "the rest"], ["var(--ink)", "new tuples"]]),
    faint("Round 0 is the rules that run once.",
      spansOf.get(stratum.stratum).some((span) => span.last > span.first) && " Short rounds share a bar.",
      stratum.sliced && " It ran in slices, which count as one round."));
}

function showSpace() {
  if (profile.samples.length < 2) return replace(section("space"), heading("Memory"), faint("The run was too short to be sampled."));
  const areas = new Map();
  for (const [id, memory, disk] of profile.samples.flatMap((sample) => sample.data_operators)) {
    areas.set(byId.get(id), (areas.get(byId.get(id)) ?? 0) + memory + disk);
  }
  const shown = coloured(largestFirst(areas.keys(), (operator) => areas.get(operator)), state.chosen);
  const chart = (height, total, place, limit) => {
    const points = profile.samples.map((sample) => {
      const amountOf = (operator) => sample.data_operators.find(([id]) => id === operator.id)?.[place] ?? 0;
      const amounts = [...shown.map(amountOf), sample.symbols[place - 1]];
      const largest = largestFirst(sample.data_operators, (entry) => entry[place]).filter((entry) => entry[place] > 0).slice(0, 8);
      const title = [`${time(sample.at)}: ${bytes(sample[total])}, ${count(sample.tuples)} tuples`,
        ...largest.map((entry) => `${dataName(byId.get(entry[0]))}: ${bytes(entry[place])}`)].join("\n");
      return { at: sample.at, title, amounts: [...amounts, Math.max(0, sample[total] - sum(amounts, (amount) => amount))] };
    });
    return areaChart(section("space").clientWidth - 28, height, points, [...COLOURS.slice(0, shown.length), SYMBOLS, REST], profile.seconds, limit);
  };
  const hasDisk = profile.peak_disk > 0;
  replace(section("space"),
    heading("Memory", !hasDisk && faint("Nothing was on disk.")),
    chart(hasDisk ? 130 : 230, "memory", 1, profile.budget),
    hasDisk && [heading("Disk", faint(`${bytes(profile.spilled)} written, ${bytes(profile.read_back)} read back`)), chart(110, "disk", 2, Infinity)],
    legend([...shown.map((it, at) => [COLOURS[at], link(it, clip(dataName(it), 40))]), [SYMBOLS, "symbols and records"], [REST, "buffers and the rest"]]));
}

function showTables() {
  const size = (amount) => (amount ? bytes(amount) : "");
  replace(section("data"), heading("Data operators, the largest first"), table([
    ["Flow, in stored order", "text", (it) => html("code", { title: dataName(it) }, dataName(it))],
    ["Backing", "", (it) => [it.backing, " ", faint(clip(it.role, 20))]],
    ["Rows", "number", (it) => count(it.rows)],
    ["Memory", "number", (it) => size(it.peak_memory)],
    ["Disk", "number", (it) => size(it.peak_disk)],
    ["Commits", "number", (it) => (it.seconds ? time(it.seconds) : "")],
  ], largestFirst(data, (it) => it.peak_memory + it.peak_disk), rowOf(true)));
  const transfer = (verb) => (it) => ({ ...it, verb, names: it.relation });
  const steps = [
    ...profile.inputs.map(transfer("load")),
    ...profile.strata.map((it) => ({ ...it, verb: `stratum ${it.stratum}`, names: it.relations.join(", "), rows: it.tuples })),
    ...profile.outputs.map(transfer("write")),
  ];
  replace(section("steps"), heading("Inputs, strata and outputs, the slowest first"), table([
    ["Time", "number", (it) => time(it.seconds)],
    ["Step", "", (it) => it.verb],
    ["Relations", "text", (it) => html("code", { title: it.names }, it.names)],
    ["Rounds", "number", (it) => (it.sliced ? "slices" : it.recursive ? count(it.rounds) : "")],
    ["Rows", "number", (it) => count(it.rows)],
  ], largestFirst(steps, (it) => it.seconds)));
}

[showSummary, showRules, showDetail, showTables, showGraph, showRounds, showSpace].forEach((show) => show());
addEventListener("resize", () => [showGraph, showRounds, showSpace].forEach((show) => show()));
