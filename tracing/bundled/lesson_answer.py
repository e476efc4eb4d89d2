"""The short answer from which the lesson takes the step that it follows.

Its prompt was chosen, out of 48 tried, for a step that shows a rescue, a rejection and drafts that
are thrown away, all in whole words. `dflash2-lens examples` records it, with its insides.
"""

from tracing.bundled.gallery import Example

LESSON_ANSWER = Example(
    "lesson",
    "The lesson's step",
    "The selector rescues a slot, and the drafts after a rejection are thrown away.",
    "A school has 6 classes with 25 pupils in each class. How many pupils are in the school?",
    {"max_new_tokens": 24},
)
