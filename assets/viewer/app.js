// Joins the viewer to Gradio. Each function sets up one gr.HTML component (ui/widgets.py).

/** The timer of Gradio's loading screen outlives it, and goes on asking for every frame: a tenth
 * of a core, taken from a model on the same machine. Frame requests are numbered in order. So when
 * just one has come between two of ours for 30 frames, it is that timer's, and is cancelled. */
function endLoadingTimer(last = 0, streak = 0, frames = 1200) {
  const id = requestAnimationFrame(() => frames && endLoadingTimer(id, streak, frames - 1));
  streak = id - last === 2 ? streak + 1 : 0;
  if (streak === 30) [id - 1, id].forEach((request) => cancelAnimationFrame(request));
}

const App = {
  /** Call `use` with the component's JSON value, now and at each change. */
  receive({ props, watch }, use) {
    let last;
    const take = () => {
      if (props.value && props.value !== last) use(JSON.parse((last = props.value)));
    };
    watch("value", take);
    take();
  },

  viewer(component, host) {
    const viewer = (App.main = Keys.first = new Viewer(host));
    viewer.onWarnings = () => {
      const tab = [...document.querySelectorAll("[role=tab]")].find((node) => node.textContent.trim() === "Doctor");
      tab?.click();
      tab?.scrollIntoView({ behavior: "smooth" });
    };
    App.receive(component, (message) => viewer.load(message));
    endLoadingTimer();
  },

  report(component, host) {
    let whole = false; // whether the report covers a set, whose traces only the server holds
    const local = () => viewerActions(App.main);
    const open = (place) => (component.trigger("select", { place }), local().bring());
    const report = new Report(host, {
      steps: (trace, label, steps) => (whole ? open({ trace, label, steps }) : local().steps(trace, label, steps)),
      open: (trace) => open({ trace }),
      path: (index, cells) => local().path(index, cells),
    });
    App.receive(component, (value) => {
      whole = value.whole;
      report.load(value.blocks);
    });
  },

  tour(component, host) {
    const tour = new Tour(host);
    App.receive(component, (value) => tour.load(value));
  },

  /** The status line. It also follows a job, feeding its new steps to the viewer, and saves files. */
  status(component, host) {
    const [words, bar] = [el("span"), el("progress", { max: 1 })];
    const close = button("×", "Dismiss", () => say({}));
    const stop = button("Stop", "Stop this job", () => component.trigger("input"));
    const node = el("div.lens.lens-status", { role: "status", hidden: "" }, words, bar, stop, close);
    host.append(node);
    let [following, timer] = [null, null];

    function say({ text, share, error, busy }) {
      clearTimeout(timer);
      node.hidden = !text;
      node.classList.toggle("lens-failed", Boolean(error));
      fill(words, text);
      [bar.hidden, stop.hidden, close.hidden] = [!busy, !busy, Boolean(busy)];
      bar.value = share ?? 0; // an animated bar would take processor time from the model
      if (text && !busy && !error) timer = setTimeout(() => say({}), 6000);
    }

    async function follow(job) {
      following = job;
      let [known, failures, contents] = [0, 0, null];
      while (following === job) {
        const reply = await component.server.poll({ job, known }).catch(() => null);
        if (following !== job) return;
        if (typeof reply !== "string") {
          if (++failures > 30) return say({ text: "The connection to the app is lost. The steps so far stay on this page.", error: true });
          await new Promise((resume) => setTimeout(resume, 1000));
          continue;
        }
        const news = JSON.parse(reply);
        failures = 0;
        if (news.view?.first > 0 && App.main.contents !== contents) {
          known = 0; // another trace was opened meanwhile, so ask for this one whole
          continue;
        }
        if (news.view) {
          App.main.load(news.view);
          [known, contents] = [App.main.steps.length, App.main.contents];
        }
        // A refusal of some other request stays up until it is dismissed.
        if (!(news.busy && !node.hidden && node.classList.contains("lens-failed"))) say(news);
        if (!news.busy) return component.trigger("submit");
      }
    }

    App.receive(component, async (value) => {
      say(value);
      if (value.job) follow(value.job);
      if (value.file) {
        const bytes = Uint8Array.from(atob(value.file.base64), (letter) => letter.charCodeAt(0));
        const url = URL.createObjectURL(new Blob([bytes]));
        download(value.file.name, url);
        setTimeout(() => URL.revokeObjectURL(url), 60000);
      }
    });
  },
};
