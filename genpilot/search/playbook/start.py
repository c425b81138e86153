"""What is believed before a catalog has taught anything."""

import math
from functools import cache

from scipy.special import logit

from genpilot.configs.playbook import KINDS, Chapter, Effect, Playbook, Traits
from genpilot.configs.settings import SearchSettings
from genpilot.records import INHERITED, NO_TACTICS, REWRITER

# Rewrites help some generators and hurt others, and to believe in help wrongly costs most.
SCEPTICAL = Effect(mean=-0.2, error=0.8)
HANDED_DOWN = Effect(mean=1.5, error=0.8)  # To reword a repaired text mostly keeps the repair.
DRIFT = 0.25  # Logits by which an effect may differ on another catalog.


def starting_playbook(options: SearchSettings, earlier: Playbook | None = None) -> Playbook:
    """The pinned one; or an earlier run's, unless learning is off; or else a sceptic's."""
    if isinstance(options.playbook, Playbook):
        return options.playbook
    return earlier if earlier and options.playbook else _sceptical(options.threshold)


@cache
def _sceptical(threshold: float) -> Playbook:
    """A P(yes) of `threshold` speaks neither for an image nor against it."""
    separation, slope = 2.4, 0.5
    traits = Traits(
        mean=2.5,
        spread=2.5,
        wording=1.0,
        surprise=0.02,
        separation=separation,
        offset=round(separation / 2 - slope * logit(threshold), 3),
        slope=slope,
        question_bias=0.5,
        text_bias=0.35,
    )
    chapter = Chapter(traits=traits, untried=SCEPTICAL, effects={INHERITED: HANDED_DOWN})
    return Playbook(kinds=dict.fromkeys(KINDS, chapter))


def carried(old: Playbook, options: SearchSettings, same_models: bool) -> Playbook:
    """An earlier run's playbook, as a start for another.

    On other models, rewording may hurt where it helped. Then only the repairs are kept, and half
    of each tactic's lead over the others.
    """

    def widened(effect: Effect) -> Effect:
        error = min(math.hypot(effect.error, DRIFT), SCEPTICAL.error)
        return effect.model_copy(update={"error": error})

    def on_same_models(chapter: Chapter) -> Chapter:
        # The next run's rewriter may be another.
        effects = {name: widened(own) for name, own in chapter.effects.items() if name != REWRITER}
        return chapter.model_copy(update={"untried": widened(chapter.untried), "effects": effects})

    def on_others(chapter: Chapter, fresh: Chapter) -> Chapter:
        leads = {
            name: Effect(
                mean=SCEPTICAL.mean + (effect.mean - chapter.untried.mean) / 2,
                error=SCEPTICAL.error,
            )
            for name, effect in chapter.effects.items()
            if name not in NO_TACTICS
        }
        return fresh.model_copy(
            update={"effects": fresh.effects | leads, "repairs": chapter.repairs}
        )

    fresh = _sceptical(options.threshold).kinds
    return Playbook(
        kinds={
            kind: on_same_models(chapter) if same_models else on_others(chapter, fresh[kind])
            for kind, chapter in old.kinds.items()
        }
    )
