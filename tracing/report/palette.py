"""One palette for light and dark, after Okabe and Ito's colour-blind-safe set."""

COLOURS = {
    "accepted": "#2478c8",
    "rejected": "#d55e00",
    "wanted": "#e69f00",
    "bonus": "#009e73",
    "other": "#cc79a7",
    "sky": "#56b4e9",
    "penalty": "#8a5cd6",
    "grey": "#8b95a5",
}
CAUSE_COLOURS = {
    "all accepted": COLOURS["bonus"],
    "penalized": COLOURS["penalty"],
    "lost the draw": COLOURS["sky"],
    "overruled": COLOURS["other"],
    "not picked": COLOURS["wanted"],
    "not a candidate": COLOURS["rejected"],
    "rejected": COLOURS["rejected"],
    "stopped": COLOURS["grey"],
    "plain": COLOURS["grey"],
}
