"""The numbers of the evidence model. The pilot fits them, and these defaults are its prior."""

from dataclasses import dataclass

SIGNED, SHARES = (
    ("mean", "offset"),
    ("unmoved", "cure", "spoil", "lapse"),
)  # The others are positive sizes.


@dataclass(frozen=True)
class Parameters:
    """An image meets a requirement with some chance. The first six describe that chance's logit.

    The others describe the judge. It senses whether the image is right, through noise of size 1.
    """

    # Over a catalog's original prompts. Real generators' spreads are 1.8 to 2.7, and 5 on hard
    # prompts (GeckoNum, DrawBench, Qwen-Image).
    mean: float = 2.5
    spread: float = 2.5
    # How far rewrites of one prompt differ. GeckoNum's trivial rewordings differ by 0.85 to 1.3.
    wording: float = 1.0
    # The share of requirements on which wording has no hold: some faults no rewrite cures.
    unmoved: float = 0.1
    # The shares of rewrites that hit on the very word, and that drop the requirement, whatever the
    # original did. So no fault looks hopeless, and no rewrite safe, before it has been drawn.
    cure: float = 0.04
    spoil: float = 0.005

    # The distance between what it senses in a right and in a wrong image. 2.4 is an AUROC of 0.94,
    # as reported of Qwen3-VL-8B.
    separation: float = 2.4
    # Where between the two its P(yes) passes the threshold; 0 is halfway.
    offset: float = 0.0
    # How much more it must sense to add one logit to P(yes). Near 0 it says only yes or no.
    slope: float = 0.5
    # Errors that more images do not average out: on every image of a question, and of a text.
    question_bias: float = 0.5
    text_bias: float = 0.4
    # How often it sees the opposite, so that no one answer settles anything.
    lapse: float = 0.01

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            low = -50 if name in SIGNED else 0
            high = 1 if name in SHARES else 50
            if not low < value < high:
                raise ValueError(f"{name} must lie between {low} and {high}")
