"""Making traces: answering prompts, and drafting again along texts that are already written.

`record` and `replay_text` give one trace, and `replay_trace` drafts one again. `record_set`,
`replay_log` and `replay_set` fill a folder, and `run_in_library` finds that folder for the page.
"""

from tracing.features.record.answer import record
from tracing.features.record.folder_job import Destination, SavedSet
from tracing.features.record.library_job import FolderJob, run_in_library
from tracing.features.record.logged_set import replay_log, replay_text
from tracing.features.record.prompt_set import record_set
from tracing.features.record.replays import replay_set, replay_trace

__all__ = [
    "Destination",
    "FolderJob",
    "SavedSet",
    "record",
    "record_set",
    "replay_log",
    "replay_set",
    "replay_text",
    "replay_trace",
    "run_in_library",
]
