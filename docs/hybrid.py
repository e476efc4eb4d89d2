"""A method of one's own: lookup where it has a long match, and otherwise DFlash2."""

import dflash2
import tracing


class Hybrid:
    def __init__(self, match: int = 4, drafter: str = "demo"):
        self.match = match
        self.fallback = tracing.load_proposer(drafter)
        self.layer_ids = self.fallback.layer_ids  # the target's layers that DFlash2 reads
        self.slots = self.fallback.slots

    def start(self, target, settings, generator, hooks):
        lookup = dflash2.Lookup(fewest=self.match, most=self.match)
        return HybridSession(lookup, self.fallback.start(target, settings, generator, hooks))


class HybridSession:
    def __init__(self, lookup, fallback):
        self.lookup = lookup
        self.fallback = fallback

    def extend(self, tokens, features):  # both follow the text, whichever of them drafted
        self.lookup.extend(tokens)
        self.fallback.extend(tokens, features)

    def propose(self, anchor, slots):
        return self.lookup.after(int(anchor), slots) or self.fallback.propose(anchor, slots)
