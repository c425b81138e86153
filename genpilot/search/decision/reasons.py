"""A result's reason, for a person. It gives what was counted."""

from genpilot.records import ORIGINAL, StopReason
from genpilot.search.context import Search

NAMED = 2  # Of the questions that still fail.


def _images(count: int) -> str:
    return "1 image" if count == 1 else f"{count} images"


def _failures(search: Search, candidate: int) -> str:
    faults, questions = search.faults(candidate), search.state.questions
    counts = [(questions[fault].text, search.count(candidate, fault)) for fault in faults[:NAMED]]
    parts = [f"“{text}” failed in {own.failed} of {_images(own.images)}" for text, own in counts]
    if len(faults) > NAMED:
        parts.append(f"{len(faults) - NAMED} more fail too")
    return ", and ".join(parts) + "."


def good(search: Search) -> str:
    return f"It passes every question, on {_images(len(search.state.judged(ORIGINAL)))}."


def kept(search: Search, reason: StopReason) -> str:
    state, sentences = search.state, [_failures(search, ORIGINAL)]
    rewrites = state.candidates[1:]
    scored = sum(bool(state.judged(candidate.id)) for candidate in rewrites)
    refused = sum(bool(candidate.rejection) for candidate in rewrites)
    lost = sum(bool(state.drawn(candidate.id)) for candidate in rewrites) - scored
    if rewrites:
        sentences.append(
            f"No rewrite was worth the change: {scored} scored, and {refused} refused by the guard."
        )
    elif reason == "settled":
        sentences.append("No rewrite was likely enough to help to be worth an image.")
    if lost:
        sentences.append(f"No image of {lost} more could be scored.")
    if reason == "budget":
        sentences.append("The budget ended the search.")
    return " ".join(sentences)


def changed(search: Search, candidate: int, shown: bool) -> str:
    """`shown` says that the prompt's own images show the gain."""
    state = search.state
    old, new = state.means(ORIGINAL), state.means(candidate)
    most = max(range(len(old)), key=lambda question: new[question] - old[question])

    def held(text: int) -> tuple[int, int]:
        images = state.judged(text)
        return sum(i.answers[most] >= search.options.threshold for i in images), len(images)

    (now, drawn), (was, before) = held(candidate), held(ORIGINAL)
    sentences = [
        f"“{state.questions[most].text}” held in {now} of {_images(drawn)}, "
        f"against {was} of {before}."
    ]
    if not shown:
        sentences.append("That alone shows too little: it rests on what such rewrites tend to do.")
    if search.faults(candidate):
        sentences.append(f"Still wrong: {_failures(search, candidate)}")
    return " ".join(sentences)
