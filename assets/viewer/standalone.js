// The page of an HTML export or a notebook cell: a viewer, and the reports in tabs.

function standalone(parent, { views, first, tabs }) {
  const scheme = matchMedia("(prefers-color-scheme: dark)");
  scheme.onchange = () => document.body.classList.toggle("dark", scheme.matches);
  scheme.onchange();
  const viewer = first != null ? new Viewer(parent) : null;
  const own = viewer ? viewerActions(viewer) : {};
  let open = first;
  const switchTo = (trace) => trace !== open && viewer.load(views[(open = trace)]);
  viewer?.load(views[first]);
  const bar = el("div.lens.lens-tabs", { role: "tablist" });
  parent.append(bar);
  const report = new Report(parent, {
    ...own,
    steps: (trace, label, steps) => (switchTo(trace), own.steps(trace, label, steps)),
    open: (trace) => (switchTo(trace), own.bring()),
  });
  const turn = (chosen) => {
    fill(bar, Object.keys(tabs).map((name) => el("button", { type: "button", role: "tab", "aria-selected": name === chosen, onclick: () => turn(name) }, name)));
    report.load(tabs[chosen]);
  };
  turn(Object.keys(tabs)[0]);
  if (viewer) viewer.onWarnings = () => (turn("Doctor"), bar.scrollIntoView({ behavior: "smooth" }));
  return viewer;
}
