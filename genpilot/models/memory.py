"""Which model goes on which card, and how, from the sizes of their weights. Figures are in GiB."""

import math
from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import product
from typing import NamedTuple

from genpilot.configs.load import load_settings
from genpilot.configs.settings import AgentSettings, GeneratorSettings, ModelSettings, Offload
from genpilot.models.weights import Weights, weigh
from genpilot.ports import UsageError

CONTEXT = 16_384  # Tokens. The longest prompt's requests, with their replies, need about so many.
PROCESS = 0.5  # CUDA's own, which is outside vLLM's share.
SERVING = PROCESS + 1.5  # On each of an agent's cards, with its activations and CUDA graphs.
MEGAPIXEL = 3.0  # One image's decoding, and a small batch's steps.
LAYER = 1.0  # The largest single layer, such as a text encoder's embeddings.
SMALLER_AGENTS = ("qwen3-vl-8b-fp8", "qwen3-vl-4b-fp8")
SMALLER_GENERATORS = ("sana", "sd14")

Weigh = Callable[[ModelSettings], Weights]


class Machine(NamedTuple):
    cards: tuple[float, ...]
    ram: float = math.inf


class Berth(NamedTuple):
    """A server's cards. Without a share of their memory, it sizes itself."""

    gpus: tuple[int, ...] = ()
    share: float | None = None


@dataclass(frozen=True)
class MemoryPlan:
    """Each card of `generator` holds a replica. `servers` are by `AgentSettings.server`."""

    generator: tuple[int, ...] = ()
    offload: Offload = False
    servers: Mapping[Hashable, Berth] = field(default_factory=dict)


class _NoRoom(Exception):
    pass


def plan_memory(
    models: Mapping[str, ModelSettings], machine: Machine, weigh: Weigh = weigh
) -> MemoryPlan:
    """Raises `UsageError`, with presets that would fit, if these models do not."""
    for name, model in models.items():
        if model.loaded_here and model.gpus and max(model.gpus) >= (count := len(machine.cards)):
            raise UsageError(f"{name}.gpus names GPU {max(model.gpus)}; there are {count}.")
    weighed: dict[str, Weights] = {}

    def weigh_once(model: ModelSettings) -> Weights:
        """It may ask the hub, and a refusal tries several plans."""
        if (key := model.model_dump_json()) not in weighed:
            weighed[key] = weigh(model)
        return weighed[key]

    try:
        return _plan(models, machine, weigh_once)
    except _NoRoom as lack:
        cards = " and ".join(f"{n} of {size:.1f} GiB" for size, n in Counter(machine.cards).items())
        presets = next(_fitting(models, machine, weigh_once), None)
        advice = f"These would fit: {presets}. Or put" if presets else "Put"
        raise UsageError(
            f"The models do not fit the GPUs, {cards}: {lack}. {advice} a model on an endpoint, "
            "with agent.base_url or generator.base_url."
        ) from None


def _plan(models: Mapping[str, ModelSettings], machine: Machine, weigh: Weigh) -> MemoryPlan:
    here = [m for m in models.values() if m.loaded_here and m.device in ("auto", "cuda")]
    if not machine.cards:
        return MemoryPlan()
    free, tenants = list(machine.cards), Counter[int]()

    def occupy(gpus: tuple[int, ...], need: float) -> None:
        for gpu in gpus:
            free[gpu] -= need
            tenants[gpu] += 1

    agents = {model.server: model for model in reversed(here) if isinstance(model, AgentSettings)}
    placed, spoken_for = {}, {gpu for model in here for gpu in model.gpus or ()}
    for key, agent in reversed(agents.items()):
        placed[key] = _place_agent(agent, weigh(agent), machine, free, spoken_for)
        occupy(*placed[key])
    drawing: tuple[int, ...] = ()
    offload: Offload = False
    for generator in (model for model in here if isinstance(model, GeneratorSettings)):
        empty = tuple(gpu for gpu in range(len(free)) if not tenants[gpu])
        offered = generator.gpus or empty or (free.index(max(free)),)
        rooms = {gpu: free[gpu] for gpu in offered}
        drawing, offload, need = _place_generator(generator, weigh(generator), rooms, machine.ram)
        occupy(drawing, need)

    def berth(agent: AgentSettings, gpus: tuple[int, ...], need: float) -> Berth:
        if agent.gpu_share or all(tenants[gpu] == 1 for gpu in gpus):
            return Berth(gpus, agent.gpu_share)
        # What is left over is shared out: it holds more requests' images, and larger batches.
        rooms = {gpu: need - PROCESS + 0.9 * free[gpu] / tenants[gpu] for gpu in gpus}
        return Berth(gpus, round(min(room / machine.cards[gpu] for gpu, room in rooms.items()), 3))

    return MemoryPlan(drawing, offload, {key: berth(agents[key], *placed[key]) for key in agents})


def _place_agent(
    agent: AgentSettings, weights: Weights, machine: Machine, free: list[float], avoid: set[int]
) -> tuple[tuple[int, ...], float]:
    """Its cards, as few and as late as will do, and what it takes of each."""
    options: list[tuple[int, ...]] = [
        tuple(range(end - width, end))
        for width in (1, 2, 4, 8)
        for end in range(len(free), width - 1, -1)
    ]
    options.sort(key=lambda gpus: not avoid.isdisjoint(gpus))
    if agent.gpus or not agent.served_here:
        options = [agent.gpus or (0,)]
    whole = sum(weights.parts) + weights.cache * CONTEXT / 2**20
    for gpus in options:
        need = whole / len(gpus) + SERVING
        if agent.gpu_share:  # The user's own figure is doubted only if the weights cannot fit it.
            need = agent.gpu_share * min(machine.cards[gpu] for gpu in gpus)
        if sum(weights.parts) / len(gpus) <= need <= min(free[gpu] for gpu in gpus):
            return gpus, need
    share = f", and its gpu_share is {agent.gpu_share}" * bool(agent.gpu_share)
    raise _NoRoom(f"{agent.model} needs {whole + SERVING:.1f} GiB, {max(free):.1f} are free{share}")


def _place_generator(
    generator: GeneratorSettings, weights: Weights, rooms: Mapping[int, float], ram: float
) -> tuple[tuple[int, ...], Offload, float]:
    """The fastest way that fits, the cards that it fits, and what it takes of each."""
    whole, pixels = sum(weights.parts), (generator.width or 1024) * (generator.height or 1024)
    held: dict[Offload, float] = {False: whole, True: max(weights.parts), "layers": LAYER}
    work, best = PROCESS + MEGAPIXEL * pixels / 2**20, max(rooms.values())
    if generator.offload != "auto":  # As with an agent's share.
        held = {generator.offload: held[generator.offload]}
        work, ram = max(0, min(work, best - held[generator.offload])), math.inf
    for offload, size in held.items():
        if gpus := tuple(gpu for gpu, room in rooms.items() if size + work <= room + 1e-9):
            replicas = int(min(len(gpus), 0.9 * ram / whole)) if offload and whole else len(gpus)
            if not replicas:
                raise _NoRoom(
                    f"{generator.model} would be offloaded, and {ram:.0f} GiB of RAM are too few "
                    f"for its {whole:.1f}"
                )
            return gpus[:replicas], offload, size + work
    raise _NoRoom(
        f"{generator.model} needs {min(held.values()) + work:.1f} GiB with generator.offload="
        f"{str(generator.offload).lower()}, and {best:.1f} are free"
    )


def _fitting(models: Mapping[str, ModelSettings], machine: Machine, weigh: Weigh) -> Iterator[str]:
    """Presets that would fit, the smallest change first."""
    for generator, agent in product((None, *SMALLER_GENERATORS), (None, *SMALLER_AGENTS)):
        presets = {"generator": generator, "agent": agent}
        changes = {name: preset for name, preset in presets.items() if preset and name in models}
        stock = load_settings(list(changes.values())).models()
        try:
            _plan({**models, **{name: stock[name] for name in changes}}, machine, weigh)
        except _NoRoom:
            continue
        yield " ".join(f"--config {preset}" for preset in changes.values())
