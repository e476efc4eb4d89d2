// The menus that save the viewer's strip, its matrix and its tables.

import { figureMenu } from "../lattice/figure_menu.js";
import { savedScores, savedTargetTop } from "./detail.js";
import { matrixSheet, matrixTable } from "./matrix_files.js";
import { stripSheet } from "./strip_sheet.js";

/** @import { Transitions } from "./transitions.js" */
/** @import { Viewer } from "./viewer.js" */

/**
 * Makes the menus. Each is on screen only while there is something for it to save.
 * @param {Viewer} viewer
 * @returns {Record<"strip" | "scores" | "matrix" | "targetTop", HTMLElement>}
 */
export function figureMenus(viewer) {
  const scene = () => /** @type {Scene} */ (viewer.scene());
  const transitions = () => /** @type {Transitions} */ (viewer.matrix.drawing?.transitions);
  return {
    strip: figureMenu("Save the chart of steps", {
      name: () => `${viewer.name}-steps`,
      sheet: (look, measure) => stripSheet(viewer.outline, look, measure),
    }),
    scores: figureMenu("Save the table of scores", {
      name: () => `${viewer.stepName}-scores`,
      table: () => savedScores(scene(), viewer.index),
    }),
    matrix: figureMenu("Save the transition scores", {
      name: () => `${viewer.stepName}-transitions-into-slot-${transitions().slot}`,
      sheet: (look, measure) => matrixSheet(scene(), transitions(), look, measure),
      table: () => matrixTable(scene(), transitions()),
    }),
    targetTop: figureMenu("Save the target's likeliest tokens", {
      name: () => `${viewer.stepName}-likeliest-tokens`,
      table: () => savedTargetTop(scene()),
    }),
  };
}
