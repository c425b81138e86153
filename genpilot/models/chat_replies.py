"""Read a chat completion, less whatever the model thought before it answered."""

import re
from typing import Any, NamedTuple

from genpilot.models.faults import Fault
from genpilot.ports import ChatReply, Odds, PromptError, Sample, answer_in
from genpilot.records import Usage

# A chat template may have opened the block itself, and the tokens may run out inside it.
THOUGHT = re.compile(r"\A.*</(think|thinking|thought)>\s*|\A\s*<(th\w*(>.*)?)?\Z", re.DOTALL)


class Completion(NamedTuple):
    """`reasons` says that the model thought first, as far as one can tell."""

    reply: ChatReply
    reasons: bool
    model: str | None


def read_completion(reply: Any) -> Completion:
    usage = reply.get("usage") or {}
    unseen = bool((usage.get("completion_tokens_details") or {}).get("reasoning_tokens"))
    samples, reasons = zip(*(_sample(choice, unseen) for choice in reply["choices"]), strict=True)
    read, total = usage.get("prompt_tokens") or 0, usage.get("total_tokens") or 0
    counted = Usage(
        input_tokens=read,
        cached_tokens=(usage.get("prompt_tokens_details") or {}).get("cached_tokens") or 0,
        # Gemini counts its reasoning only in the total.
        output_tokens=max(usage.get("completion_tokens") or 0, total - read),
    )
    return Completion(ChatReply(samples, counted), any(reasons), reply.get("model"))


def _sample(choice: Any, thought: bool) -> tuple[Sample, bool]:
    if choice.get("error"):
        raise Fault.within(choice["error"])
    message, ending = choice.get("message") or {}, choice.get("finish_reason")
    if message.get("refusal") or ending == "content_filter":
        raise PromptError(f"The model refused: {message.get('refusal') or 'content filter'}")
    text, blocks = THOUGHT.subn("", message.get("content") or choice.get("text") or "")
    thought = thought or any([blocks, message.get("reasoning"), message.get("reasoning_content")])
    # After a thought, the first token is no answer.
    tokens = None if thought else (choice.get("logprobs") or {}).get("content")
    first = _odds(tokens[0]) if tokens else ()
    answers = tuple(_odds(token) for token in tokens or () if answer_in(token.get("token") or ""))
    cut_off = ending == "length"
    return Sample(text, cut_off, first, answers), thought or (cut_off and not text)


def _odds(token: Any) -> Odds:
    return tuple(
        (str(top["token"]), float(top["logprob"])) for top in token.get("top_logprobs") or ()
    )
