"""One trace of a set, for a viewer that shows a step at a time."""

from tracing.format.trace import Trace
from tracing.runs.tables import cache
from tracing.runs.tables.pages import PAGE_STEPS, cache_pages, cached_page, cached_text
from tracing.runs.tables.trace_set import TraceSet


class PagedTrace:
    """A trace whose steps are read a page at a time, from the cache if it is long.

    `text` is the trace, but may lack its steps. `one` is the set that holds it alone.
    """

    def __init__(self, traces: TraceSet) -> None:
        self.trace_set = traces
        self.header = traces.headers[0]
        self._key: str | None = None  # of its pages, while they are in the cache
        path = traces.path(0)
        if path and (cached := cached_text(path)):
            self._key, stored = cached
            self.text = traces.with_its_run(0, stored)
            return
        key = cache.key_of([path]) if path else None
        stored = traces.stored(0)
        self.text = traces.with_its_run(0, stored)
        if cache_pages(key, stored):
            self._key = key
            self.text = self.text.model_copy(update={"steps": []})

    def page(self, number: int) -> Trace:
        """The trace with only the steps of this page."""
        if self._key:
            if page := cached_page(self._key, self.text, number):
                return page
            # The cache was emptied.
            self.text = self.trace_set.load(0)
            self._key = None
        steps = self.text.steps[number * PAGE_STEPS : (number + 1) * PAGE_STEPS]
        return self.text.model_copy(update={"steps": steps})
