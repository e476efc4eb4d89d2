// Moving through the app: every move is a change of address.

import { el } from "../common/dom.js";
import { changedAddress, formatAddress, parseAddress } from "./address.js";

/** @import { Attributes, Child } from "../common/dom.js" */

/** Notes that follow each other within this time are written once: browsers refuse many. */
const SETTLE_MS = 120;

export class Router {
  address = parseAddress(location.hash);
  /** How many moves the user has made. */
  moveCount = 0;
  writeTimer = 0;
  /** The browser's address as this last saw it. */
  seenHash = location.hash;

  /** @param {() => void} onMove */
  constructor(onMove) {
    this.onMove = onMove;
    addEventListener("hashchange", () => this.followBrowser());
  }

  /** Takes up an address that the browser has changed, as with Back. */
  followBrowser() {
    clearTimeout(this.writeTimer);
    this.writeTimer = 0;
    this.seenHash = location.hash;
    this.address = parseAddress(location.hash);
    this.moveCount += 1;
    this.onMove();
  }

  /**
   * Makes a move, which Back undoes.
   * @param {Partial<Address>} changes
   */
  go(changes) {
    if (this.writeTimer) {
      this.write();
    }
    this.address = changedAddress(this.address, changes);
    const hash = formatAddress(this.address);
    if (hash !== location.hash) {
      history.pushState(null, "", hash);
    }
    this.seenHash = location.hash;
    this.moveCount += 1;
    this.onMove();
  }

  /**
   * Notes in the address what is already on screen, such as the step.
   * @param {Partial<Address>} changes
   */
  note(changes) {
    this.address = { ...this.address, ...changes };
    if (this.writeTimer) {
      clearTimeout(this.writeTimer);
    } else {
      this.write();
    }
    this.writeTimer = setTimeout(() => this.write(), SETTLE_MS);
  }

  /** Puts the address into the browser, with no new entry in its history. */
  write() {
    clearTimeout(this.writeTimer);
    this.writeTimer = 0;
    if (location.hash !== this.seenHash) {
      return; // Back has been pressed, and its event is on the way
    }
    const hash = formatAddress(this.address);
    if (hash !== location.hash) {
      history.replaceState(null, "", hash);
    }
    this.seenHash = location.hash;
  }

  /**
   * Makes a real link, which can be copied or opened in another tab.
   * @param {Partial<Address>} changes
   * @param {Attributes} attributes
   * @param {Child[]} children
   */
  link(changes, attributes, ...children) {
    const node = el("a", attributes, ...children);
    // Where it leads depends on where the page is, so that is worked out again just before a use.
    const updateHref = () => {
      node.href = formatAddress(changedAddress(this.address, changes));
    };
    node.onpointerdown = updateHref;
    node.onfocus = updateHref;
    node.onclick = (event) => {
      const opensElsewhere = event.ctrlKey || event.metaKey || event.shiftKey;
      if (!opensElsewhere) {
        event.preventDefault();
        this.go(changes);
      }
    };
    updateHref();
    return node;
  }
}
