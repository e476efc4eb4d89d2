"""What each tapped layer is worth to the demo: python -m benchmarks.ablations FILE COUNT"""

import sys

import tracing
from tracing.kinds.reading import read_prompts


def main(file: str, count: str) -> None:
    """Print a row for each layer that is switched off, with its replays' tokens a step."""
    requests = read_prompts(file)[: int(count)]
    runs = [tracing.record(request.text, max_new_tokens=128) for request in requests]
    layer_ids = runs[0].run.drafter_settings["target_layer_ids"]
    layers = [f"layer:{layer_id}" for layer_id in layer_ids]
    print(f"The runs give {tracing.summarize(runs).acceptance_length:.2f} tokens a step.")
    for part in (None, *layers):
        replays = [tracing.replay(run, ablate=part) for run in runs]
        length = tracing.summarize(replays).acceptance_length
        print(f"| {part or 'Nothing'} | {length:.2f} |", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
