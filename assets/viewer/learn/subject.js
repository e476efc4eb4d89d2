// On a screen that is too small for a slide, bringing what its words are about into view.

/**
 * Scrolls to a slide's top, and from there only as far as its subject needs. A scene marks its
 * subject with the attribute `data-subject`, on one element or several.
 * @param {HTMLElement} slide
 * @param {Element} scroller What scrolls the slide up and down.
 * @param {HTMLElement} bar What lies over the bottom of the window.
 */
export function showSubject(slide, scroller, bar) {
  scroller.scrollTop += Math.min(0, slide.getBoundingClientRect().top);
  const parts = [...slide.querySelectorAll("[data-subject]")];
  if (!parts.length) {
    return;
  }
  const boxes = parts.map((part) => part.getBoundingClientRect());
  const top = Math.min(...boxes.map((box) => box.top));
  const bottom = Math.max(...boxes.map((box) => box.bottom));
  const hiddenHeight = bottom - Math.min(bar.getBoundingClientRect().top, innerHeight);
  if (hiddenHeight > 0) {
    scroller.scrollTop += Math.min(Math.ceil(hiddenHeight), top);
  }
}
