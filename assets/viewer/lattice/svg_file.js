// A picture as the text of an SVG file, which programs other than browsers can draw too.

import { svg } from "../common/dom.js";
import { FONT } from "../common/palette.js";

const MARGIN = 8;
const TINT = /^rgba\((\d+,\d+,\d+),([\d.]+)\)$/;
/** What XML cannot hold. A token may still be one of these. */
const NOT_IN_XML = /[\uFFFE\uFFFF\p{Cs}]|(?![\t\n\r])\p{Cc}/gu;

/**
 * Returns the text of a picture's SVG file.
 * @param {Sheet} sheet
 */
export function svgFile({ title, width, height, paper, layers }) {
  const size = { width: Math.ceil(width) + 2 * MARGIN, height: Math.ceil(height) + 2 * MARGIN };
  const root = element("svg", {
    ...size,
    viewBox: `${-MARGIN} ${-MARGIN} ${size.width} ${size.height}`,
    role: "img",
    "aria-label": title,
    "font-family": FONT,
    "text-anchor": "middle",
    style: "white-space:pre",
  });
  root.setAttributeNS("http://www.w3.org/XML/1998/namespace", "xml:space", "preserve");
  root.append(element("rect", { x: -MARGIN, y: -MARGIN, ...size, fill: paper }));
  for (const { tag, shapes, top } of layers) {
    const group = element("g", top ? { transform: `translate(0 ${top})` } : {});
    for (const shape of shapes) {
      group.append(element(tag, shape));
    }
    root.append(group);
  }
  return new XMLSerializer().serializeToString(root).replace(NOT_IN_XML, "\uFFFD");
}

/**
 * Makes a shape's element. A tint becomes a colour and an opacity, since Inkscape has no `rgba`.
 * @param {string} tag
 * @param {Shape} shape
 */
function element(tag, { text = "", ...attributes }) {
  const node = svg(tag);
  node.textContent = String(text);
  for (const [name, value] of Object.entries(attributes)) {
    const tint = name === "fill" || name === "stroke" ? TINT.exec(String(value)) : null;
    if (tint) {
      node.setAttribute(name, `rgb(${tint[1]})`);
      node.setAttribute(`${name}-opacity`, tint[2]);
    } else {
      node.setAttribute(name, String(typeof value === "number" ? Number(value.toFixed(2)) : value));
    }
  }
  return node;
}
