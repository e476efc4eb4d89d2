// Where the views open for a user who has no place of their own yet. Nothing here touches the page.

/**
 * Returns the sides that compare the bundled workload's runs.
 * @param {Site} site
 */
export function workloadSides({ workload: [first, ...others] }) {
  return { a: first, b: others.join(",") };
}

/**
 * Returns an address with the run and the sides that the app chooses for it.
 *
 * Until the user opens or makes something, the address has `start`. Inspect then shows an example,
 * and Compare and What if the bundled workload. After that they follow the user's own run.
 * @param {Address} address
 * @param {Site} site
 * @returns {Address}
 */
export function completedAddress(address, site) {
  const completed = { ...address };
  if (!address.run) {
    completed.run = site.start;
    if (site.startsOnExample && !address.log && !address.trace) {
      completed.start = 1;
    }
  }
  if (completed.start) {
    completed.run = address.view === "whatif" ? site.workload[0] : site.start;
  }
  return withWorkloadSides(completed, site);
}

/**
 * Gives Compare the workload's runs if it has no sides, and takes them away again once something
 * else is open.
 * @param {Address} address
 * @param {Site} site
 * @returns {Address}
 */
function withWorkloadSides(address, site) {
  const { view, start, run = "", log, a: first, b: others } = address;
  const sides = workloadSides(site);
  const isAtWorkload = !log && (Boolean(start) || site.workload.includes(run));
  if (view === "compare") {
    return isAtWorkload && !first && !others ? { ...address, ...sides } : address;
  }
  if (!isAtWorkload && first === sides.a && others === sides.b) {
    return { ...address, a: undefined, b: undefined };
  }
  return address;
}
