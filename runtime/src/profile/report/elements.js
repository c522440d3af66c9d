// Elements, and amounts in words. A string always becomes a text node, so a program's text is never read as markup.

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name, value);
    else if (value !== undefined) element.setAttribute(name, value);
  }
  for (const child of children.flat(Infinity)) {
    if (child) element.append(child);
  }
  return element;
}

const html = (tag, attributes = {}, ...children) => fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

function replace(element, ...children) {
  element.replaceChildren();
  return fill(element, {}, children);
}

const faint = (...children) => html("span", { class: "faint" }, children);
const heading = (title, ...controls) => html("div", { class: "bar" }, html("h2", {}, title), controls);

// The attributes of something that the mouse or the keyboard can pick.
const pickable = (action) => ({ tabindex: 0, click: action, keydown: (event) => event.key === "Enter" && action() });

function menu(label, choices, chosen, change) {
  const options = choices.map(([value, text]) => html("option", { value, selected: value === chosen ? "" : undefined }, text));
  return html("select", { "aria-label": label, change: (event) => change(event.target.value) }, options);
}

// Parts are [colour, amount, title]. Together they fill `whole`.
const stack = (parts, whole) =>
  html("div", { class: "stack" }, parts.map(([colour, amount, title]) =>
    html("div", { title, style: `background:${colour};width:${(100 * amount) / (whole || 1)}%` })));

const legend = (entries) =>
  html("div", { class: "legend" }, entries.map(([colour, label]) =>
    html("span", {}, html("i", { style: `background:${colour}` }), label)));

// Columns are [title, class, cell]. Rows are added as they are scrolled to, since there may be tens of thousands.
function table(columns, items, attributesOf = () => ({})) {
  const PAGE = 60;
  const body = html("tbody");
  const row = (item) =>
    html("tr", attributesOf(item), columns.map(([, kind, cell]) => html("td", { class: kind }, cell(item))));
  const extend = () => fill(body, {}, items.slice(body.rows.length, body.rows.length + PAGE).map(row));
  const scroll = ({ target }) => target.scrollTop + 2 * target.clientHeight > target.scrollHeight && extend();
  const head = html("thead", {}, html("tr", {}, columns.map(([title, kind]) => html("th", { class: kind }, title))));
  return html("div", { class: "scroll", scroll }, html("table", {}, head, extend()));
}

function scaled(amount, step, units) {
  let unit = 0;
  for (; amount >= 999.5 && unit + 1 < units.length; unit++) amount /= step;
  return (unit === 0 ? Math.round(amount) : Number(amount.toPrecision(3))) + units[unit];
}

const count = (amount) => scaled(amount, 1000, ["", "k", "M", "G", "T", "P"]);
const bytes = (amount) => scaled(amount, 1024, [" B", " KiB", " MiB", " GiB", " TiB", " PiB"]);
const plural = (amount, noun) => `${amount.toLocaleString("en")} ${noun}${amount === 1 ? "" : "s"}`;
const clip = (text, length) => (text.length > length ? [...text].slice(0, length - 1).join("") + "…" : text);

function time(seconds) {
  if (seconds === 0) return "0";
  if (seconds < 120) return scaled(seconds * 1e6, 1000, [" µs", " ms", " s"]);
  const whole = Math.round(seconds);
  const minutes = Math.floor(whole / 60);
  return minutes < 120 ? `${minutes} min ${whole % 60} s` : `${Math.floor(minutes / 60)} h ${minutes % 60} min`;
}

const sum = (items, amount) => items.reduce((total, item) => total + amount(item), 0);
const most = (items, amount) => items.reduce((best, item) => Math.max(best, amount(item)), 0);
const largestFirst = (items, amount) => [...items].sort((one, other) => amount(other) - amount(one));

function groups(items, keyOf) {
  const found = new Map();
  for (const item of items) {
    if (!found.has(keyOf(item))) found.set(keyOf(item), []);
    found.get(keyOf(item)).push(item);
  }
  return found;
}
