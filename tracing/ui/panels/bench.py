from tracing.ui.page import Page
def bench_tab(page: Page) -> None:
    pass
