"""Looking into the drafter.

`with_insides` drafts some steps again and reads each layer. `ablate` replays a text with one part
of the drafter switched off.
"""

from tracing.features.inside.ablating import ablate
from tracing.features.inside.ablation_view import Ablation
from tracing.features.inside.looking import has_insides, with_insides

__all__ = ["Ablation", "ablate", "has_insides", "with_insides"]
