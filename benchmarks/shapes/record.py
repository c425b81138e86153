"""Record what the small models write, see and draw for each prompt, for `replay.py`.

    python -m benchmarks.shapes.record [--tuning]

It takes about half an hour of one core for each set of prompts, and resumes.
"""

import argparse
import asyncio
import json
from pathlib import Path
from typing import Any

import genpilot
from benchmarks.quality import SHAPES, TEMPLATES, right_images
from benchmarks.recording import open_recorded
from benchmarks.shapes.requests import Request, requests
from genpilot.agents import roles
from genpilot.configs.settings import Settings
from genpilot.pipeline.single import MemoryJournal, lone_search
from genpilot.ports import Models
from genpilot.records import ORIGINAL, SearchState
from genpilot.search.context import together
from genpilot.search.proposal.rewriters import free_rewrite

RECORDED = SHAPES / "recorded"
REPAIRS, SEEDS = 6, 6


def recording_of(held_out: bool) -> Path:
    return RECORDED / ("held-out.jsonl" if held_out else "tuning.jsonl")


async def record(request: Request, settings: Settings, models: Models) -> dict[str, Any]:
    state = SearchState(prompt=request.prompt)
    search = lone_search(state, settings, models, MemoryJournal())
    agents, prompt = search.agents, request.prompt
    await search.parts.checklist(search)
    rewrite = await free_rewrite(agents, settings, prompt)
    role = roles.REFINE.with_room_for(prompt)
    repairs = [
        r.text for r in await agents.sample(role, REPAIRS, 1, None, original=prompt, repairs=[])
    ]

    async def is_name(term: str) -> float:
        return round((await agents.yes_or_no(roles.TERM, None, prompt=prompt, term=term)).p_yes, 3)

    async def answers(text: str, index: int) -> list[float]:
        picture = await search.draw(text, search.seed(ORIGINAL, index))
        verdicts = await search.parts.judge.answer(search, picture, state.questions)
        return [round(verdict.p_yes, 3) for verdict in verdicts]

    texts = {}
    for text in dict.fromkeys([prompt, rewrite, *repairs]):
        texts[text] = {
            "right": await right_images(models.generator, settings, request, text),
            "answers": await together(answers(text, index) for index in range(SEEDS)),
        }
    return {
        "prompt": prompt,
        "questions": [question.model_dump(exclude={"segment"}) for question in state.questions],
        "keep": {term: await is_name(term) for term in state.keep},
        "rewrite": rewrite,
        "repairs": repairs,
        "texts": texts,
    }


async def record_all(held_out: bool, replies: Path) -> None:
    settings = genpilot.load_settings(["demo", SHAPES / "agents.yaml"], TEMPLATES)
    async with open_recorded(replies, settings) as models:
        rows = await together(record(request, settings, models) for request in requests(held_out))
    RECORDED.mkdir(exist_ok=True)
    recording_of(held_out).write_text("".join(json.dumps(row) + "\n" for row in rows))


def main() -> None:
    parser = argparse.ArgumentParser(description="Record the small models on the shapes prompts.")
    parser.add_argument("--tuning", action="store_true", help="use the tuning prompts")
    parser.add_argument("--work", type=Path, default=Path("out/quality"))
    args = parser.parse_args()
    asyncio.run(record_all(not args.tuning, args.work / "replies.sqlite"))


if __name__ == "__main__":
    main()
