// Gradio's loading screen has a timer that asks for every animation frame. Gradio removes the
// screen and leaves the timer running, which takes processor time from a model on this machine.

/**
 * Stops that timer. Gradio gives no handle to it, but requests for frames are numbered in order. So
 * once only one other request comes between two of ours, that one is the timer's.
 */
export function stopLoadingTimer() {
  let ourRequest = requestAnimationFrame(lookAgain);

  function lookAgain() {
    const previous = ourRequest;
    ourRequest = requestAnimationFrame(lookAgain);
    const otherRequests = ourRequest - previous - 1;
    if (otherRequests === 1) {
      cancelAnimationFrame(previous + 1);
    }
    if (otherRequests <= 1) {
      cancelAnimationFrame(ourRequest);
    }
  }
}
