"""The bundled workload: twelve tagged prompts, answered with each of three drafters."""

from dataclasses import dataclass
from pathlib import Path

from tracing.bundled.assets import asset

FOLDER = "workload"  # among the bundled examples
# A token takes about 15 kB in the traces and lattices, and the workload must stay under 8 MB.
MAX_NEW_TOKENS = 44
WIDEST_TIMED = 32  # tokens in a verify, which is what the largest of the usual trees needs
ABOUT = (
    "A recorded example that comes with the app: twelve short prompts, answered by a small demo "
    "model. Your own models and prompts will give other figures."
)

# By their value of the tag `task`.
PROMPTS = {
    "maths": (
        "A baker fills 6 trays with 14 rolls each and sells 59 rolls. How many rolls are left?",
        "A train ticket costs $23 and a bus ticket costs $8. What do 3 train tickets and 5 bus "
        "tickets cost together?",
        "Noor runs 4 kilometres a day on weekdays and 9 kilometres on Saturday. How far does she "
        "run in a week?",
        "A jacket costs $80 and is reduced by 15%. What is the new price?",
    ),
    "code": (
        "Write a Python function that returns the largest number in a list.",
        "Write a SQL query that counts the orders of each customer in a table named orders.",
        "Write a JavaScript function that turns a temperature in Celsius into Fahrenheit.",
        "Add a docstring to this function:\n\ndef total_price(price, quantity, tax_rate):\n"
        "    subtotal = price * quantity\n    return subtotal + subtotal * tax_rate",
    ),
    "writing": (
        "Write a short email that asks a colleague to move Thursday's meeting to Friday.",
        "Explain to a ten-year-old why the moon seems to change its shape.",
        "Summarize this notice: The town library will close for repairs from 3 March to 17 March. "
        "Books that are due in that time can be returned at the post office, and no late fees "
        "will be charged.",
        "A customer writes that their parcel arrived a week late and the box was damaged. Write "
        "a polite reply.",
    ),
}


@dataclass(frozen=True)
class WorkloadRun:
    """The workload as one drafter ran it."""

    name: str  # of its folder
    title: str
    drafter: str  # as the option takes it
    notice: str

    @property
    def id(self) -> str:
        """The run's id, which the commands and the page's address take."""
        return f"example-workload-{self.name}"

    @property
    def path(self) -> Path:
        return asset("examples", FOLDER, self.name)


# The first is the one to open, and the one that Compare measures the others against.
WORKLOAD = (
    WorkloadRun(
        "dflash2",
        "Example workload, DFlash2",
        "demo",
        "Twelve short maths, code and writing prompts, with the demo DFlash2 drafter.",
    ),
    WorkloadRun(
        "dspark",
        "Example workload, DSpark",
        "demo-dspark",
        "The same twelve prompts, with the demo DSpark drafter.",
    ),
    WorkloadRun(
        "lookup",
        "Example workload, lookup",
        "ngram",
        "The same twelve prompts with no drafter model: drafts are copied from the text so far.",
    ),
)


def tagged_prompts() -> list[dict[str, str]]:
    """The prompts, as the entries of a prompt file."""
    return [
        {"prompt": prompt, "task": task} for task, prompts in PROMPTS.items() for prompt in prompts
    ]
