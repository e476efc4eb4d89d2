"""Made-up answers that do not loop, in which the target is sure of every token."""

from itertools import count

from tests.builders import step, trace

_FIRST_TOKEN = 100
_new_answer = count(1)


def answer(share, tokens=60, context=50, tags=None, phase=0.0, **run):
    """An answer whose drafts are right in `share` of the steps, evenly spread.

    `share` may also be a function of the position. `phase`, from 0 to 1, moves the right drafts.
    No two answers have the same text.
    """
    first = _FIRST_TOKEN + 1000 * next(_new_answer)
    steps = []
    done = 0
    owed = phase
    while done < tokens:
        owed += share(context + done) if callable(share) else share
        is_right = owed >= 1 - 1e-9
        owed -= is_right
        wanted = first + done
        steps.append(sure_step(wanted, is_right))
        done += 1 + is_right
    made = trace(steps, prompt=(0,) * context, **{"method": "dflash", "selector": False} | run)
    made.prompt.tags = tags or {}
    return made


def sure_step(wanted, is_right, bonus=None):
    """A step with one draft, in which the target is sure of `wanted`."""
    tops = [{"ids": [wanted], "p": [1], "logprobs": [-0.1]}] * 2
    if is_right:
        return step([wanted], 1, wanted + 1 if bonus is None else bonus, target_top=tops)
    return step([1], 0, wanted, target_top=tops)


def answers(category, number, share, **more):
    tags = {"category": category}
    return [answer(share, tags=tags, phase=place / number, **more) for place in range(number)]


def copying(share):
    """An answer that copies its prompt, so that lookup guesses all of it."""
    made = answer(share)
    steps = [step.model_dump(exclude={"position", "anchor"}) for step in made.steps]
    prompt = (*made.output.token_ids, 2)
    return trace(steps, prompt=prompt, method="dflash", selector=False, slots=7)
