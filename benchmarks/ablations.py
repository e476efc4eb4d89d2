"""What each part of the demo drafter is worth: python -m benchmarks.ablations FILE COUNT"""

import sys

import tracing
from tracing.request.prompt_files import read_prompts


def main(file: str, count: str) -> None:
    asked = read_prompts(file)[: int(count)]
    runs = [tracing.record(request.text, max_new_tokens=128) for request in asked]
    layers = runs[0].run.drafter_settings["target_layer_ids"]
    for part in (None, "convolution", *(f"layer:{layer}" for layer in layers)):
        # A completion has no anchors, so along it the drafter takes the steps of a real run.
        own = [
            tracing.replay(prompt=x.prompt.text, completion=x.output.text, ablate=part)
            for x in runs
        ]
        same = [tracing.replay(run, ablate=part) for run in runs]
        lengths = (tracing.summarize(traces).acceptance_length for traces in (own, same))
        print(f"| {part or 'Nothing'} |", " | ".join(f"{x:.2f}" for x in lengths), "|", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
