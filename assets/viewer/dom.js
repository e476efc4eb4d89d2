// Small helpers. Text from a trace only ever enters the page as a text node.

/** el("div.a.b", {title: "x", onclick: f}, child, "text") */
function el(spec, attributes = {}, ...children) {
  const [tag, ...classes] = spec.split(".");
  const node = document.createElement(tag);
  if (classes.length) node.className = classes.join(" ");
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else if (value !== undefined) node.setAttribute(name, value);
  }
  fill(node, ...children);
  return node;
}

function fill(node, ...children) {
  const fragment = document.createDocumentFragment();
  for (const child of children.flat(2)) if (child || child === 0) fragment.append(child);
  node.replaceChildren(fragment);
}

function button(text, title, onclick, classes = "") {
  return el(`button.lens-button${classes}`, { type: "button", title, "aria-label": title, onclick }, text);
}

function setOptions(select, options) {
  const before = select.value;
  fill(select, options.map(([value, text]) => el("option", { value }, text)));
  if (options.some(([value]) => value === before)) select.value = before;
}

/** Plotly reads labels as markup. */
const literal = (text) => text.replace(/&/g, "&amp;").replace(/</g, "&lt;").replace(/>/g, "&gt;");
const clamp = (value, low, high) => Math.max(low, Math.min(high, value));
const range = (count) => Array.from({ length: count }, (_, index) => index);

/** Non-finite numbers arrive as strings, and are shown as they are. */
function fixed(value, places = 2) {
  if (value === undefined || value === null) return "–";
  if (!Number.isFinite(value)) return String(value);
  return (Math.abs(value) < 1e5 ? value.toFixed(places) : value.toExponential(1)).replace("-", "−");
}

function chance(value) {
  if (value === 0 || value === 1) return String(value);
  return value > 0 && value < 0.001 ? value.toExponential(0).replace("-", "−") : fixed(value, 3);
}

function softmax(row) {
  const finite = row.map((value) => (Number.isFinite(value) ? value : -Infinity));
  const top = Math.max(...finite);
  const weights = finite.map((value) => Math.exp(value - top) || 0);
  const total = weights.reduce((a, b) => a + b, 0) || 1;
  return weights.map((weight) => weight / total);
}

function tint(colour, alpha) {
  const [r, g, b] = [1, 3, 5].map((at) => parseInt(colour.slice(at, at + 2), 16));
  return `rgba(${r},${g},${b},${alpha.toFixed(2)})`;
}

const FONT = 'Inter, "Segoe UI", system-ui, -apple-system, "Helvetica Neue", Arial, sans-serif';
const THEMES = {
  light: { ink: "#1b2430", faint: "#5d6878", grid: "#e4e8ee", paper: "#ffffff" },
  dark: { ink: "#e8ecf2", faint: "#9aa5b5", grid: "#2b3340", paper: "#161b23" },
};
const theme = () => THEMES[document.body.classList.contains("dark") ? "dark" : "light"];

/** Call `redraw` whenever the node gets a new width (it may have been hidden) or theme. */
function onLookChange(node, redraw) {
  let look = "";
  const check = () => {
    const now = `${node.clientWidth} ${theme().ink}`;
    if (now !== look && node.clientWidth) redraw();
    look = now;
  };
  const observers = [new ResizeObserver(check), new MutationObserver(check)];
  observers[0].observe(node);
  observers[1].observe(document.body, { attributeFilter: ["class"] });
  return () => observers.forEach((observer) => observer.disconnect());
}

function download(name, url) {
  el("a", { href: url, download: name }).click();
}
