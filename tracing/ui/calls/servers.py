"""The calls that read an engine's saved counters and speeds."""

from dflash2.errors import UserError
from tracing.counters.files import no_drafts_in
from tracing.counters.readings import CounterFile
from tracing.features.doctor import doctor_report, examine
from tracing.features.servers import (
    compare_servers,
    counters_report,
    fewer_drafts,
    summarize_counters,
)
from tracing.features.servers.fewer_drafts_report import fewer_drafts_report
from tracing.features.servers.saved_counters import SCOPE_PREFIX, load_counters
from tracing.features.servers.server_comparison_report import server_comparison_report
from tracing.features.servers.server_files import MIXED
from tracing.features.servers.speed_report import speed_report
from tracing.report.blocks import Block, text
from tracing.ui.workspace import Workspace


def counters(workspace: Workspace, name: str) -> list[Block]:
    """The report of an engine's saved counters and speeds, with the doctor's findings."""
    file = _saved(workspace, name)
    speeds = speed_report(file.name, file.speeds)
    if not file.readings:
        return workspace.worded([text("", no_drafts_in(file), wide=True), *speeds])
    doctor = doctor_report(examine(None, [file]))
    blocks = [*counters_report(summarize_counters(file)), *speeds, *doctor]
    return workspace.worded(blocks)


def compare_counters(workspace: Workspace, scopes: list[str]) -> list[Block]:
    """The comparison of some saved counters."""
    if not all(scope.startswith(SCOPE_PREFIX) for scope in scopes):
        raise UserError(MIXED)
    files = [_saved(workspace, scope.removeprefix(SCOPE_PREFIX)) for scope in scopes]
    return workspace.worded(server_comparison_report(compare_servers(files)))


def counters_whatif(workspace: Workspace, name: str, costs: str = "") -> list[Block]:
    """The estimates of fewer drafts. The page has checked the costs with `cost_choices`."""
    file = _saved(workspace, name)
    return workspace.worded(fewer_drafts_report(fewer_drafts([file], costs)))


def _saved(workspace: Workspace, name: str) -> CounterFile:
    if workspace.site.shared:
        raise UserError("A server's counters are only for the app's owner.")
    return load_counters(name)


CALLS = (counters, counters_whatif)
