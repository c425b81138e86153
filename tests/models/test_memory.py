"""The memory plan, with the real models' sizes on the memory that real cards offer."""

import re
from itertools import product

import pytest
import torch

from benchmarks import gpu
from genpilot import UsageError, load_settings
from genpilot.configs.settings import AgentSettings
from genpilot.models.memory import Berth, Machine, plan_memory
from genpilot.models.weights import GIB, KNOWN, weigh

CARDS = {16: 15.0, 24: 22.0, 48: 44.4, 80: 79.2}
GENERATORS = [
    "z-image-turbo",
    "flux-schnell",
    "flux-dev",
    "sd14",
    "sd21",
    "sd3",
    "pixart-alpha",
    "sana",
]


def plan(size, count, *presets, ram=128, **values):
    chosen = load_settings(
        presets, {key.replace("__", "."): value for key, value in values.items()}
    )
    return plan_memory(chosen.models(), Machine((CARDS[size],) * count, ram))


@pytest.mark.parametrize(
    ("size", "count", "generator", "gpus", "offload", "share"),
    [
        (24, 2, "z-image-turbo", (0,), True, None),
        (24, 2, "flux-dev", (0,), "layers", None),
        (24, 2, "sd14", (0,), False, None),
        (48, 1, "z-image-turbo", (0,), False, 0.47),
        (48, 1, "flux-schnell", (0,), "layers", 0.65),
        (48, 2, "flux-dev", (0,), False, None),
        (80, 1, "z-image-turbo", (0,), False, 0.46),
        (80, 1, "flux-dev", (0,), False, 0.39),
        (80, 2, "z-image-turbo", (0,), False, None),
        (80, 4, "flux-dev", (0, 1, 2), False, None),
    ],
)
def test_the_default_agent_takes_the_last_card(size, count, generator, gpus, offload, share):
    found = plan(size, count, generator)
    (berth,) = found.servers.values()
    assert (found.generator, found.offload, berth.gpus) == (gpus, offload, (count - 1,))
    assert berth.share == (share and pytest.approx(share, abs=0.01))


@pytest.mark.parametrize(
    ("size", "count", "preset"),
    [(16, 1, "qwen3-vl-4b-fp8"), (16, 2, "qwen3-vl-8b-fp8"), (24, 1, "qwen3-vl-8b-fp8")],
)
def test_what_cannot_fit_is_refused_with_a_preset_that_does(size, count, preset):
    with pytest.raises(UsageError, match=f"do not fit.*would fit: --config {preset}\\."):
        plan(size, count)


@pytest.mark.parametrize(("size", "count"), list(product(CARDS, (1, 2))))
@pytest.mark.parametrize("generator", GENERATORS)
def test_every_preset_fits_every_machine_as_it_is_or_as_advised(size, count, generator):
    presets = [generator]
    try:
        found = plan(size, count, *presets)
    except UsageError as refusal:
        presets += re.findall(r"--config ([\w-]+)", str(refusal))
        found = plan(size, count, *presets)
    chosen, (berth,) = load_settings(presets), found.servers.values()
    parts, agent = KNOWN[chosen.generator.model].parts, KNOWN[chosen.agent.model].parts[0]
    taken = CARDS[size] * (berth.share or 1)
    assert taken > (agent + 2.25) / len(berth.gpus) + 1.4  # Its weights, its context, and its work.
    held = {False: sum(parts), True: max(parts), "layers": 0}[found.offload]
    assert all(held + 1.2 < CARDS[size] - taken * (card in berth.gpus) for card in found.generator)


def test_two_servers_leave_room_on_their_card_and_keep_off_one_that_is_spoken_for():
    both = plan(80, 2, judge__model="Qwen/Qwen3-VL-8B-Instruct-FP8").servers.values()
    assert 0.9 < sum(berth.share for berth in both) < 0.95
    assert list(plan(24, 2, generator__gpus=[1]).servers.values()) == [Berth((0,))]
    with pytest.raises(UsageError, match="names GPU 2"):
        plan(24, 2, agent__gpus=[2])


def test_offloading_needs_ram():
    with pytest.raises(UsageError, match=r"16 GiB of RAM.*--config sana"):
        plan(24, 2, "flux-dev", ram=16)
    assert plan(24, 4, "flux-dev", ram=80).generator == (0, 1)


def test_a_model_on_an_endpoint_leaves_its_cards_to_the_other():
    assert plan(24, 2, "ollama").generator == (0, 1)
    alone = plan(16, 2, "vllm-omni")
    assert (alone.generator, list(alone.servers.values())) == ((), [Berth((0, 1))])


@pytest.mark.parametrize("change", [{"judge__revision": "old"}, {"judge__dtype": "float16"}])
def test_a_judge_that_differs_from_the_agent_needs_room_of_its_own(change):
    assert len(plan(80, 2, **change).servers) == 2
    assert len(plan(80, 2, judge__image_size=512).servers) == 1


def test_the_users_own_figures_hold_unless_the_weights_cannot_fit_them():
    found = plan(24, 2, generator__offload=False, agent__gpu_share=0.85)
    assert (found.offload, list(found.servers.values())) == (False, [Berth((1,), 0.85)])
    for values in ({"generator__offload": False}, {"agent__gpu_share": 0.3}):
        with pytest.raises(UsageError, match=r"offload=false|gpu_share is 0\.3"):
            plan(24, 2, "flux-dev", **values)


@pytest.mark.parametrize(
    ("preset", "build"), [("z-image-turbo", gpu.z_image), ("flux-schnell", gpu.flux)]
)
def test_the_known_sizes_are_those_of_the_real_architectures(preset, build):
    with torch.device("meta"):
        parts = [
            part for part in build(tiny=False).components.values() if hasattr(part, "parameters")
        ]
    sizes = sorted(
        (2 * sum(p.numel() for p in part.parameters()) / GIB for part in parts), reverse=True
    )
    assert weigh(load_settings([preset]).generator).parts == pytest.approx(sizes, abs=0.02)


def test_any_other_model_is_weighed_by_its_files_headers():
    agent = weigh(AgentSettings(model="HuggingFaceTB/SmolVLM-256M-Instruct"))
    assert (agent.parts, agent.cache) == ((2 * 256_484_928 / GIB,), 30 * 3 * 64 * 4 / 1024)
    demo = weigh(load_settings(["demo"]).generator)
    assert (len(demo.parts), sum(demo.parts) > 0.004) == (3, True)
