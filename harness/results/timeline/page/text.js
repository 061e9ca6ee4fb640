// DOM and formatting helpers. User-supplied text only becomes a text node or an attribute value.

// el("p.note", {title}, child, ...). The attributes are optional. A child that is false, null or
// "" is skipped.
function el(selector, ...rest) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes);
  const attributes = rest[0]?.constructor === Object ? rest.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else element.setAttribute(name, value);
  }
  for (const child of rest.flat()) if (child) element.append(child);
  return element;
}

// Appends `step` items at a time with a "Show more" button, so that no list can stall the page.
function appendPaginated(parent, items, step, render) {
  let shown = 0;
  const button = el("button.more", { onclick: showMore });
  const inTable = parent.tagName === "TBODY";
  const tail = inTable ? el("tr", el("td", { colspan: 99 }, button)) : button;
  function showMore() {
    tail.remove();
    for (const item of items.slice(shown, shown + step)) parent.append(render(item));
    shown += step;
    button.textContent = `Show more (${formatCount(items.length - shown)} left)`;
    if (shown < items.length) parent.append(tail);
  }
  showMore();
  return parent;
}

const formatCount = (number) => number.toLocaleString("en-US");
const formatPlural = (number, noun) => `${formatCount(number)} ${noun}${number === 1 ? "" : "s"}`;
const formatBrief = (number) => String(Number(number.toPrecision(4)));
const formatPercent = (number) => `${Number(number.toFixed(1))}%`;

const TIME_UNITS = [
  [1e9, "s"],
  [1e6, "ms"],
  [1e3, "µs"],
  [1, "ns"],
];
const SIZE_UNITS = [
  [2 ** 40, "TiB"],
  [2 ** 30, "GiB"],
  [2 ** 20, "MiB"],
  [1024, "KiB"],
  [1, "B"],
];
const selectUnit = (value, units) => units.find(([size]) => value >= size) ?? units.at(-1);

function formatWithUnit(value, units) {
  const [size, symbol] = selectUnit(value, units);
  return `${formatBrief(value / size)} ${symbol}`;
}
const formatDuration = (ns) => formatWithUnit(ns, TIME_UNITS);
const formatBytes = (size) => formatWithUnit(size, SIZE_UNITS);

// Formats `ns` with a resolution of `step`, in the unit that suits `latest`.
function formatInstant(ns, step, latest) {
  const [size, symbol] = selectUnit(latest, TIME_UNITS);
  const digits = Math.max(0, Math.ceil(Math.log10(size / Math.max(step, 1)) - 1e-9));
  return `${(ns / size).toFixed(digits)} ${symbol}`;
}

// Returns the smallest of 1, 2, 5, 10, 20 ... that is at least `number`.
function roundUp(number) {
  const power = 10 ** Math.floor(Math.log10(Math.max(number, 1)));
  return power * [1, 2, 5, 10].find((digit) => digit * power >= number);
}

const clamp = (value, min, max) => Math.max(min, Math.min(max, value));
