"""One trace of a set, for a viewer that shows a step at a time."""

from tracing.format.trace import Trace
from tracing.runs.tables import cache
from tracing.runs.tables.pages import PAGE_STEPS, cache_pages, cached_page, cached_text
from tracing.runs.tables.trace_set import TraceSet


class PagedTrace:
    """`text` is the trace, but may lack its steps. `one` is the set that holds it alone."""

    def __init__(self, one: TraceSet) -> None:
        self.one, self.header, path = one, one.headers[0], one.path(0)
        self._key: str | None = None
        if path and (found := cached_text(path)):
            self._key, self.text = found
            return
        key = cache.key_of([path]) if path else None
        self.text = one.load(0)
        if cache_pages(key, self.text):
            self._key, self.text = key, self.text.model_copy(update={"steps": []})

    def page(self, number: int) -> Trace:
        """The trace with only the steps of this page."""
        if self._key:
            if page := cached_page(self._key, self.text, number):
                return page
            self.text, self._key = self.one.load(0), None  # the cache was emptied
        steps = self.text.steps[number * PAGE_STEPS : (number + 1) * PAGE_STEPS]
        return self.text.model_copy(update={"steps": steps})
