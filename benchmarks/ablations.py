"""What each part of the demo drafter is worth: python -m benchmarks.ablations FILE COUNT"""

import sys

import tracing
from tracing.kinds.reading import read_prompts


def main(file: str, count: str) -> None:
    """Print a row for each part that is switched off, with two figures of tokens a step.

    The first is of the steps that the ablated drafter takes by itself. The second is at the
    anchors of the whole drafter's run.
    """
    requests = read_prompts(file)[: int(count)]
    runs = [tracing.record(request.text, max_new_tokens=128) for request in requests]
    layer_ids = runs[0].run.drafter_settings["target_layer_ids"]
    layers = [f"layer:{layer_id}" for layer_id in layer_ids]
    for part in (None, "convolution", *layers):
        # A completion has no anchors, so along it the drafter takes the steps of a real run.
        along_text = [
            tracing.replay(prompt=run.prompt.text, completion=run.output.text, ablate=part)
            for run in runs
        ]
        at_anchors = [tracing.replay(run, ablate=part) for run in runs]
        text_length = tracing.summarize(along_text).acceptance_length
        anchor_length = tracing.summarize(at_anchors).acceptance_length
        print(f"| {part or 'Nothing'} | {text_length:.2f} | {anchor_length:.2f} |", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
