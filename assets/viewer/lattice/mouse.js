// Following a mouse or a pen over a picture.

/**
 * Tells where the pointer moves, and when it leaves. A finger is left out: it moves to scroll, and
 * leaves after every tap, which must stay lit.
 * @param {SVGElement} picture
 * @param {(event: PointerEvent) => void} onMove
 * @param {() => void} onLeave
 */
export function followMouse(picture, onMove, onLeave) {
  picture.addEventListener("pointermove", (event) => {
    if (event.pointerType !== "touch") {
      onMove(event);
    }
  });
  picture.addEventListener("pointerleave", (event) => {
    if (event.pointerType !== "touch") {
      onLeave();
    }
  });
}
