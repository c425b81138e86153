"""The English words that the exact checks on meaning know."""

UNITS = """zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen
    fifteen sixteen seventeen eighteen nineteen""".split()
TENS = "twenty thirty forty fifty sixty seventy eighty ninety".split()
NUMBERS = (
    {word: value for value, word in enumerate(UNITS)}
    | {word: 20 + 10 * index for index, word in enumerate(TENS)}
    | {"single": 1, "pair": 2, "couple": 2, "duo": 2, "trio": 3, "quartet": 4, "dozen": 12}
    | {"hundred": 100, "thousand": 1000, "两": 2}
)
# "A pair of" these is one thing.
PAIRED = set(
    """scissors skis glasses sunglasses goggles binoculars headphones pants jeans shorts trousers
    shoes boots sneakers socks gloves pliers""".split()
)

_COLOURS = """red orange yellow green blue purple violet pink brown black white gray silver gold
    beige cyan magenta teal turquoise maroon navy crimson scarlet indigo lavender"""
COLOURS = {word: word for word in _COLOURS.split()} | {"grey": "gray", "golden": "gold"}
SHADES = {"dark", "light", "pale", "deep", "bright", "pastel", "neon"}

NEGATIONS = {"no", "not", "without", "never", "nor", "neither", "none", "except", "lacking"}
# "No other cats" rules out nothing that was asked for.
SURPLUS = {"other", "extra", "more", "additional", "further"}

# Each word's relation, and whether it names the two things in the opposite order.
RELATIONS = {
    word: (relation, swapped)
    for relation, swapped, words in [
        ("above", False, "above over atop ontop"),
        ("above", True, "below under beneath underneath"),
        ("left of", False, "left"),
        ("left of", True, "right"),
        ("in front of", False, "infront"),
        ("in front of", True, "behind"),
        ("beside", False, "beside nextto sidebyside alongside near adjacent"),
        ("inside", False, "inside within"),
        ("outside", False, "outside"),
        ("between", False, "between"),
    ]
    for word in words.split()
}
# These have many other uses, so a rewrite may drop them, but not turn them round.
LOOSE_RELATIONS = {"on": "above", "in": "inside"}

# Words and marks after which a number, a colour or a negation starts to describe something else.
BREAKS = {*",.;:!?", "and", "plus", "with", "but", "on", "in", "at", "by", "for", "if", *RELATIONS}
ARTICLES = {"a", "an", "the", "any", "some", "of"}
# A number after one of these brings in nothing more.
KNOWN = {"a", "the", "these", "those", "all", "each", "exactly", "only", "just"}
# Capitalised, these are still no names.
SMALL_TALK = set("please thanks thank you hi hey hello me can could do draw make create".split())
# Words that no other common language shares.
ENGLISH = {
    "the",
    "and",
    "with",
    "please",
    "picture",
    *UNITS[1:6],
    "yellow",
    "green",
    "blue",
    "black",
    "white",
}
