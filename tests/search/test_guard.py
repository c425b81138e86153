import pytest
from hypothesis import given
from hypothesis import strategies as st

from genpilot.search.guard import changes, invents

OBJECTS = [
    "teddy bear",
    "cats",
    "cat",
    "dog",
    "vase",
    "cups",
    "table",
    "street",
    "cars",
    "sign",
    "猫",
    "chat",
]


@pytest.mark.parametrize(
    ("original", "rewrite"),
    [
        ("please draw 2 cats, thanks", "two cats"),
        ("a pair of cups", "exactly 2 cups on a plain surface"),
        ("twenty-one cats", "21 cats"),
        ("one grey cat", "a gray cat, sharp focus"),
        ("3 x cat", "three cats"),
        ("a vase in pink and cups that are white", "white cups and a pink vase"),
        ("a cat under a table", "a table above a cat"),
        ("a cat to the left of a dog", "a dog to the right of a cat"),
        ("a cat next to a dog", "a dog beside a cat"),
        ("a cat next to a dog", "a cat and a dog, side by side"),
        ("a vase by a dog beside a cat", "a vase by a cat and a dog next to each other"),
        ("a cat colored black together with a cat colored white", "a black cat and a white cat"),
        ('a black cat saying "black cats"', 'one black cat that says "black cats"'),
        ("A table. Under it, a cat.", "a cat beneath a table"),
        ("a street without cars", "an empty street, no cars"),
        ("two black cats and a white cat", "2 black cats and 1 white cat"),
        ("a black cat", "a black cat, its black fur glossy"),
        ("two cats", "exactly two cats, no extra cats, 50 mm, golden hour"),
        ("a cat on a table", "a cat on top of a table"),
        ("two cats", "two cats, exactly two cats, the two cats asleep"),
        ("a cat in a vase", "a cat inside a vase"),
        ("a dog right of a cat", "a cat on the left and a dog on the right"),
        ("scissors on a table", "a pair of scissors on a table"),
        ("a blue cat", "a blue cat, not black"),
        ("a cat, Don't include cars, Thanks", "a cat, no cars"),
        ("机の上の猫", "つくえのうえにいるねこ、猫"),
        ("a cat", "a cat, no other animals"),
        ('a sign saying "OPEN"', 'a large sign that reads "OPEN"'),
        ("a cat in Paris", "Paris, with a cat"),
        ("{product} on a table --ar 16:9", "a close view of {product} on a table --ar 16:9"),
        ("(cat:1.2) <lora:x:0.8>", "a photo, (cat:1.2) <lora:x:0.8>"),
        ("两只猫在桌子上", "桌子上有2只猫"),
        ("the cat's vase and the dog's cups", "the dog's cups and the cat's vase"),
    ],
)
def test_a_faithful_rewrite_passes(original, rewrite):
    assert list(changes(original, rewrite, OBJECTS)) == []


@pytest.mark.parametrize(
    ("original", "rewrite", "kind"),
    [
        ("two cats", "three cats", "number"),
        ("two cats", "a cat", "number"),
        ("two cats", "cats", "number"),
        ("a cat", "cats", "number"),
        ("two cats", "two cats and a cat", "number"),
        ("2 cats and 3 cups", "3 cats and 2 cups", "number"),
        ("two black cats and a white cat", "a black cat and two white cats", "number"),
        ("two black cats and a white cat", "a black cat, two black cats, a white cat", "number"),
        ("two black cats and a white cat", "two black cats and white cats", "number"),
        ("two black cats and a white cat", "a white cat, black cat, two black cats", "number"),
        ("a black cat left of a white cat", "a white cat left of a black cat", "relation"),
        ("a black cat", "a black cat and a black horse", "colour"),
        ("a cat and a dog", "a cat, a dog, a cat, and a dog", "number"),
        ("a teddy bear", "a bear", "object"),
        ("a cat on a table", "a table on a cat", "relation"),
        ("a cat in a vase", "a cat on a vase", "relation"),
        ("A Portrait Of Ada Lovelace", "A Portrait Of A Woman", "name"),
        ("a dark blue vase", "a light blue vase", "colour"),
        ("两只猫", "三只猫", "number"),
        ("a black cat", "a cat", "colour"),
        ("a cat", "a black cat", "colour"),
        ("a black cat and a white dog", "a white cat and a black dog", "colour"),
        ("a cat and a dog", "a cat", "object"),
        ("a cat", "a tiger", "object"),
        ("un chat sur une table", "a cat on a table", "object"),
        ("a cat painted by Monet", "a painted cat", "name"),
        ("a street without cars", "a street with cars", "negation"),
        ("a street with cars", "a street with no cars", "negation"),
        ("a cat that isn't sleeping", "a sleeping cat", "negation"),
        ("a cat under a table", "a cat above a table", "relation"),
        ("a cat under a table", "a table under a cat", "relation"),
        ("a cat behind a dog", "a cat and a dog", "relation"),
        ("a cat and a dog side by side", "a cat and a dog", "relation"),
        ("a cat beside a dog, and a vase", "a cat, and a dog and a vase side by side", "relation"),
        ("a cat left of a dog", "a cat right of a dog", "relation"),
        ("a cat on the left", "a cat on the right", "relation"),
        ("a cat and a dog", "a cat above a dog", "relation"),
        ('a sign saying "OPEN"', 'a sign saying "Open"', "quotation"),
        ("a sign saying 'go home'", "a sign", "quotation"),
        ("{product} on a table", "a product on a table", "syntax"),
        ("a cat <lora:x:0.8>", "a cat <lora:x:0.9>", "syntax"),
        ("a (fluffy:1.2) cat", "a fluffy cat", "syntax"),
        ("a cat --ar 16:9", "a cat", "syntax"),
        ("a cat --ar 16:9", "a cat --ar 16:9 sharp focus", "syntax"),
        ("一只猫", "one cat 猫", "language"),
        ("a cat", "Here is the revised prompt: a cat", "chatter"),
        ("a cat", "a cat, but I'll make it large", "chatter"),
        ("a cat", "Sure! a cat", "chatter"),
        ("a cat and a dog", "a cat and a dog, the dog is not present", "chatter"),
    ],
)
def test_a_change_of_meaning_is_named(original, rewrite, kind):
    assert next(changes(original, rewrite, OBJECTS)).startswith(kind)


@pytest.mark.parametrize(
    ("prompt", "question", "invented"),
    [
        ("a black cat and a dog", "Is there a white cat?", True),
        ("a black cat and a white dog", "Is there a white cat?", True),
        ("two cats and a dog", "Are there exactly two dogs?", True),
        ("two black cats", "Is there exactly one black cat?", True),
        ("two black cats", "Is there a black cat?", False),
        ("a brown dog with a red vase", "Is the vase by the dog red?", False),
        ("Un gato negro y dos perros a la orilla", "Are there exactly two black dogs?", False),
        ("zwei rote Autos an der Ampel", "Are there exactly two red cars?", False),
    ],
)
def test_a_question_may_not_invent_a_count_or_a_colour(prompt, question, invented):
    assert invents(prompt, question, OBJECTS) == invented


WORDS = "a two 3 red blue cat cats dog no left of above it and , . ' \" { } -- ½ 猫 couple".split()


@given(st.lists(st.sampled_from(WORDS)).map(" ".join) | st.text())
def test_a_text_never_differs_from_itself(text):
    assert list(changes(text, text, [*OBJECTS, text])) == []
