"""The report that compares runs: the answer first, then its figures, and last the details."""

from tracing.features.compare import scoreboard_report
from tracing.features.compare.charts import scoreboard_charts
from tracing.features.compare.paths_report import side_by_side
from tracing.features.compare.ranking import ranking_verdict
from tracing.features.compare.scoreboard import Scoreboard
from tracing.report.blocks import Block, cautions


def comparison_report(board: Scoreboard) -> list[Block]:
    """The whole report. Drafts are compared step by step between two runs only."""
    blocks = [
        ranking_verdict(board),
        *cautions(board.warnings),
        scoreboard_report.runs_table(board),
        *scoreboard_charts(board),
    ]
    if len(board.sides) == 2:
        blocks.append(side_by_side(board))
    blocks += scoreboard_report.weak_spots(board)
    blocks += scoreboard_report.settings_tables(board)
    return sorted(blocks, key=lambda block: block.get("folded", False))
