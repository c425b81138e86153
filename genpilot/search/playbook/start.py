"""What is believed before a catalog has taught anything."""

from functools import cache
from statistics import fmean

from scipy.special import logit

from genpilot.configs.playbook import KINDS, Chapter, Effect, Playbook, Traits
from genpilot.configs.settings import SearchSettings
from genpilot.records import INHERITED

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

    def doubted(effect: Effect, usual: float) -> Effect:
        if same_models:
            error = min((effect.error**2 + DRIFT**2) ** 0.5, SCEPTICAL.error)
            return effect.model_copy(update={"error": error})
        return SCEPTICAL.model_copy(update={"mean": SCEPTICAL.mean + (effect.mean - usual) / 2})

    kinds = {}
    for kind, chapter in old.kinds.items():
        usual = fmean(effect.mean for effect in [chapter.untried, *chapter.effects.values()])
        known = chapter if same_models else _sceptical(options.threshold).kinds[kind]
        kinds[kind] = known.model_copy(
            update={
                "untried": doubted(chapter.untried, usual),
                "effects": {name: doubted(e, usual) for name, e in chapter.effects.items()},
                "repairs": chapter.repairs,
            }
        )
    return Playbook(kinds=kinds)
