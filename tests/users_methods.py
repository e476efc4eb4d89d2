"""Drafting methods as a researcher would write them, in a file that leaves a mark when it runs."""

from pathlib import Path

SOURCE = '''\
from pathlib import Path

import torch

import dflash2
import tracing

with Path(__file__).with_name("mark").open("a") as mark:
    mark.write("x")

REPEATS = 3


def repeat(tokens, slots, back=1):
    """The simplest form. It drafts nothing after an id that divides by 5."""
    if tokens[-1] % 5 == 0:
        return []
    return [tokens[-back]] * min(slots, REPEATS)


def other(tokens, slots):
    return tokens[:1]


class Recent:
    """The full form: it chooses among the last few different tokens, and tells q."""

    def start(self, target, settings, generator, hooks):
        self.text = []
        self.generator = generator if settings.samples_drafts else None
        return self

    def extend(self, tokens, features):
        self.text += tokens

    def propose(self, anchor, slots):
        recent = list(dict.fromkeys([int(anchor), *reversed(self.text)]))[:4]
        q = torch.arange(len(recent), 0.0, -1).softmax(0).expand(slots, -1)
        columns = [0] * slots
        if self.generator:
            on_device = q.to(self.generator.device)
            columns = torch.multinomial(on_device, 1, generator=self.generator)[:, 0].tolist()
        return dflash2.Draft.of([recent[column] for column in columns], [recent] * slots, q=q)


class Mixed:
    """A wrapper whose steps differ in shape: plain ids, nothing, or the drafter's lattice."""

    def __init__(self):
        self.drafter = tracing.load_proposer(DRAFTER)
        self.layer_ids = self.drafter.layer_ids
        self.slots = self.drafter.slots

    def start(self, *arguments):
        self.session = self.drafter.start(*arguments)
        self.length = 0
        return self

    def extend(self, tokens, features):
        self.length += len(tokens)
        self.session.extend(tokens, features)

    def propose(self, anchor, slots):
        if self.length % 4 == 0:
            return [int(anchor)] * min(slots, 2)
        if self.length % 4 == 1:
            return None
        return self.session.propose(anchor, slots)
'''


class MethodFile:
    """The file of those methods. `Mixed` wraps the drafter that is given here."""

    def __init__(self, folder, drafter, name="methods.py"):
        folder.mkdir(exist_ok=True)
        self.path = Path(folder, name)
        self.path.write_text(f"{SOURCE}\n\nDRAFTER = {str(drafter)!r}\n")
        self._mark = self.path.with_name("mark")

    def __getitem__(self, name):
        """The value of `--drafter` for one of the methods."""
        return f"{self.path}:{name}"

    def edit(self, old, new):
        """Changes the source, and gives the number of the changed line."""
        source = self.path.read_text()
        self.path.write_text(source.replace(old, new))
        return source[: source.index(old)].count("\n") + 1

    def was_run(self):
        """Whether the file has been run since this was last asked."""
        marked = self._mark.exists()
        self._mark.unlink(missing_ok=True)
        return marked
