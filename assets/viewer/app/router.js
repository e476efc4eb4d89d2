// Moving through the app: every move is a change of address.

import { el } from "../common/dom.js";
import { changed, format, parse } from "./address.js";

const SETTLE_MS = 120; // browsers refuse many changes of address in a short time

export class Router {
  address = parse(location.hash);
  /** How many moves the user has made. */
  moves = 0;
  timer = 0;
  /** The browser's address as this last saw it. */
  seen = location.hash;

  /** @param {() => void} show Called after each move. */
  constructor(show) {
    this.show = show;
    addEventListener("hashchange", () => {
      clearTimeout(this.timer);
      Object.assign(this, { timer: 0, seen: location.hash, address: parse(location.hash) });
      this.moves += 1;
      show();
    });
  }

  /** A move that Back undoes. @param {Partial<Address>} changes */
  go(changes) {
    if (this.timer) this.write();
    this.address = changed(this.address, changes);
    if (format(this.address) !== location.hash) history.pushState(null, "", format(this.address));
    this.seen = location.hash;
    this.moves += 1;
    this.show();
  }

  /** Note what is already on screen, such as the step. @param {Partial<Address>} changes */
  note(changes) {
    const idle = !this.timer;
    this.address = { ...this.address, ...changes };
    clearTimeout(this.timer);
    if (idle) this.write();
    this.timer = setTimeout(() => this.write(), SETTLE_MS);
  }

  write() {
    clearTimeout(this.timer);
    this.timer = 0;
    if (location.hash !== this.seen) return; // Back has been pressed, and its event is on the way
    if (format(this.address) !== location.hash)
      history.replaceState(null, "", format(this.address));
    this.seen = location.hash;
  }

  /** A real link, which can be copied or opened in another tab. @param {Partial<Address>} changes @param {import("../common/dom.js").Attributes} attributes @param {import("../common/dom.js").Child[]} children */
  link(changes, attributes, ...children) {
    const node = el("a", attributes, ...children);
    const aim = () => (node.href = format(changed(this.address, changes)));
    node.onpointerdown = node.onfocus = aim;
    node.onclick = (event) => {
      if (event.ctrlKey || event.metaKey || event.shiftKey) return;
      event.preventDefault();
      this.go(changes);
    };
    aim();
    return node;
  }
}
