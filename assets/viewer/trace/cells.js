// Figures as the cells of a saved table.

const SIGNIFICANT_DIGITS = 10;

/**
 * Returns a figure without the noise that a subtraction leaves in its last digits. One that is not
 * finite becomes text.
 * @param {Figure | null | undefined} figure
 */
export function asCell(figure) {
  if (typeof figure !== "number") {
    return figure ?? null;
  }
  return Number.isFinite(figure) ? Number(figure.toPrecision(SIGNIFICANT_DIGITS)) : String(figure);
}
