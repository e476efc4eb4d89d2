"""The lesson for a class. docs/teaching.md is its guide.

`lesson_view` is what the page draws, and `save_lesson` writes it as one file.
"""

from tracing.features.lesson.chapters import lesson_view
from tracing.features.lesson.lesson_file import lesson_page, save_lesson

__all__ = ["lesson_page", "lesson_view", "save_lesson"]
