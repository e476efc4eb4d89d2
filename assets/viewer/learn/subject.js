// On a screen that is too small for a slide, bringing what its words are about into view.

/**
 * Returns the edges of the box round some elements.
 * @param {Element[]} elements
 */
function edgesRound(elements) {
  const boxes = elements.map((element) => element.getBoundingClientRect());
  return {
    left: Math.min(...boxes.map(({ left }) => left)),
    right: Math.max(...boxes.map(({ right }) => right)),
    top: Math.min(...boxes.map(({ top }) => top)),
    bottom: Math.max(...boxes.map(({ bottom }) => bottom)),
  };
}

/**
 * Scrolls a wide picture so that its subject is in the middle, or to its start if it has none.
 * @param {Element} scroller
 */
function centreSideways(scroller) {
  const parts = [...scroller.querySelectorAll("[data-subject]")];
  if (!parts.length) {
    scroller.scrollLeft = 0;
    return;
  }
  const subject = edgesRound(parts);
  const room = scroller.getBoundingClientRect();
  const toMiddle = (subject.left + subject.right - room.left - room.right) / 2;
  const toLeftEdge = subject.left - room.left;
  scroller.scrollLeft += Math.min(toMiddle, toLeftEdge);
}

/**
 * Scrolls to a slide's top, and from there only as far as its subject needs. A scene marks its
 * subject with the attribute `data-subject`, on one element or several.
 * @param {HTMLElement} slide
 * @param {Element} scroller What scrolls the slide up and down.
 * @param {HTMLElement} bar What lies over the bottom of the window.
 */
export function showSubject(slide, scroller, bar) {
  scroller.scrollTop += Math.min(0, slide.getBoundingClientRect().top);
  slide.querySelectorAll(".lens-sideways").forEach(centreSideways);
  const parts = [...slide.querySelectorAll("[data-subject]")];
  if (!parts.length) {
    return;
  }
  const subject = edgesRound(parts);
  const hiddenHeight = subject.bottom - Math.min(bar.getBoundingClientRect().top, innerHeight);
  if (hiddenHeight > 0) {
    scroller.scrollTop += Math.min(Math.ceil(hiddenHeight), subject.top);
  }
}
