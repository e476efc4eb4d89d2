// A lattice on the page: its tokens with Plotly's edges over them, clicks on it, and saving it.

const svg = (tag) => document.createElementNS("http://www.w3.org/2000/svg", tag);

/** SVG elements that stay on the page, so that a draw writes only what differs. Plotly would
 * style every box and label anew, which doubles the time to change step. */
class Layer {
  constructor(tag) {
    Object.assign(this, { tag, node: svg("g"), cells: [] });
  }

  /** Each item is an element's attributes, and perhaps its `text`. */
  draw(items) {
    this.cells.splice(items.length).forEach(({ node }) => node.remove());
    items.forEach((item, index) => {
      const cell = (this.cells[index] ??= { node: this.node.appendChild(svg(this.tag)), item: {} });
      for (const name in item) {
        if (item[name] === cell.item[name]) continue;
        if (name === "text") cell.node.textContent = item.text;
        else cell.node.setAttribute(name, item[name]);
      }
      cell.item = item;
    });
  }
}

class Lattice {
  constructor(onPick) {
    [this.boxes, this.labels] = [new Layer("rect"), new Layer("text")];
    const tokens = svg("svg");
    tokens.classList.add("lens-tokens");
    tokens.append(this.boxes.node, this.labels.node);
    this.plot = el("div.lens-plot", { role: "img" }, tokens);
    this.node = el("div.lens-lattice", {}, this.plot);
    this.plot.addEventListener("click", (event) => onPick?.(this.nodeAt(event)?.target ?? null));
    this.plot.addEventListener("mousemove", (event) => {
      const node = this.nodeAt(event);
      this.plot.title = node?.label ?? "";
      this.plot.style.cursor = node?.target && onPick ? "pointer" : "";
    });
    this.release = onLookChange(this.node, () => {
      this.available = this.node.clientWidth;
      this.draw(this.scene);
    });
  }

  nodeAt(event) {
    const { left, top } = this.plot.getBoundingClientRect();
    const { nodes = [], box, rowHeight } = this.sketch ?? {};
    return nodes.find(({ x, y }) => (
      Math.abs(event.clientX - left - x) <= box / 2 && Math.abs(event.clientY - top - y) <= rowHeight / 2
    ));
  }

  draw(scene) {
    this.scene = scene;
    this.plot.hidden = !scene;
    if (!scene || !this.available) return;
    this.sketch = sketchOf(scene, this.available);
    const { nodes, texts, box, boxHeight } = this.sketch;
    const { data, layout } = edgeFigure(this.sketch);
    Plotly.react(this.plot, data, layout, { staticPlot: true, typesetMath: false });
    this.boxes.draw(nodes.map(({ x, y, fill, line, width }) => (
      { x: x - box / 2, y: y - boxHeight / 2, width: box, height: boxHeight, rx: CORNER, fill, stroke: line, "stroke-width": width }
    )));
    this.labels.draw(texts.map(({ text, x, y, size, color, weight }) => (
      { text, x, y: y + size / 4, fill: color, "font-size": size, "font-weight": weight }
    )));
    this.plot.setAttribute("aria-label", `Token lattice. ${scene.reveal ? "" : scene.note.sentence}`);
  }

  async save(name, format) {
    const { data, layout } = latticeFigure(this.scene, this.available);
    const options = { format, width: layout.width, height: layout.height, scale: format === "png" ? 2 : 1 };
    download(`${name}.${format}`, await Plotly.toImage({ data, layout, config: { typesetMath: false } }, options));
  }
}
