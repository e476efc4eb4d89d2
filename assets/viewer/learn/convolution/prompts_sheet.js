// The convolution's charts as a picture for a file. Nothing here touches the page.

import { COLOURS } from "../../common/palette.js";
import { Writer } from "../../lattice/sheet.js";
import { barsOf, gainWords, CHART_TITLES, FOOTNOTE, SETTINGS } from "./prompt_bars.js";

const TITLE = "The convolution, switched off and on";
const WIDTH = 624;
/** Where each chart's bars start. */
const CHART_LEFTS = [32, 336];
const LONGEST_BAR = 244;
const BAR_HEIGHT = 20;
const ROW_HEIGHT = 24;
const FIGURE_GAP = 6;
const GAP = 10;
const BOLD = { "font-weight": 700 };
const SETTING_COLOURS = { off: COLOURS.grey, on: COLOURS.other };

/**
 * @param {ConvolutionSet[]} sets
 * @param {Look} look
 * @param {(label: string) => number} measure Returns a label's width at font size 1.
 */
export function promptsSheet(sets, look, measure) {
  const writer = new Writer(WIDTH, look, measure);
  const faint = { fill: look.faint };

  /** Adds a row at the bottom, and returns its middle. */
  function takeRow() {
    return writer.take(ROW_HEIGHT) + ROW_HEIGHT / 2;
  }

  writer.title(TITLE);
  writer.paragraph("The demo drafter, which was trained with its convolution on.", faint);
  writer.take(GAP);
  const headsY = takeRow();
  CHART_TITLES.forEach((head, chart) => writer.text(CHART_LEFTS[chart], headsY, head, BOLD));
  for (const set of sets) {
    writer.add("path", [{ d: `M0 ${writer.height}h${WIDTH}`, stroke: look.grid }]);
    const nameY = takeRow();
    writer.text(0, nameY, set.name);
    writer.text(CHART_LEFTS[1], nameY, gainWords(set).join(" "));
    for (const setting of SETTINGS) {
      const y = takeRow();
      writer.text(0, y, setting, faint);
      for (const [chart, { share, figure }] of barsOf(set[setting], sets).entries()) {
        const x = CHART_LEFTS[chart];
        const width = share * LONGEST_BAR;
        const place = { x, y: y - BAR_HEIGHT / 2, width, height: BAR_HEIGHT };
        writer.paint(place, { colour: SETTING_COLOURS[setting] });
        writer.text(x + width + FIGURE_GAP, y, figure);
      }
    }
    writer.take(GAP);
  }
  writer.paragraph(FOOTNOTE, faint);
  return writer.sheet(TITLE);
}
