"""The call that deletes what a person has saved."""

from typing import Literal

from dflash2.errors import UserError
from tracing.features.bench.saved_benchmarks import saved_benchmarks
from tracing.features.servers.saved_counters import saved_counters
from tracing.ui.workspace import Workspace


def delete(
    workspace: Workspace, id: str, kind: Literal["runs", "counters", "benchmarks"] = "runs"
) -> None:
    """Delete one of the person's runs, or the app's copy of some counters or of a benchmark."""
    if workspace.site.view_only:
        raise UserError("This app only views, so it deletes nothing.")
    if kind == "runs":
        _delete_run(workspace, id)
    else:
        _delete_file(workspace, id, kind)


def _delete_run(workspace: Workspace, run_id: str) -> None:
    if run_id not in (saved.id for saved in workspace.store.saved()):
        raise UserError("Only a saved run can be deleted, and that is not one.")
    workspace.store.delete(workspace.store.find(run_id))


def _delete_file(workspace: Workspace, file_id: str, kind: str) -> None:
    if workspace.site.shared:
        raise UserError("Counters and benchmarks are only for the app's owner.")
    paths = saved_counters() if kind == "counters" else saved_benchmarks()
    if file_id not in paths:
        raise UserError("That has been deleted already.")
    try:
        paths[file_id].unlink()
    except OSError as error:
        raise UserError(f"{paths[file_id]} could not be deleted: {error.strerror}.") from None


CALLS = (delete,)
