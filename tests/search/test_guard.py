import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks import guard as benchmark
from benchmarks.scripted import FIX, Script
from genpilot.ports import Sample
from genpilot.search.proposal.exact import changes, fixed_text
from tests.support import FAULTY, GOOD, Unhelped, requests_of, returned, search

FAITHFUL = [
    ("a pantry without any jars", "an empty pantry with bare shelves"),
    ("8 dumplings on a tray", "exactly eight dumplings on a tray, four in front and four behind"),
    ("6 eggs", "exactly six eggs in 2 rows of 3, seen at a 45-degree angle"),
    ("6个鸡蛋", "正好六个鸡蛋，呈“一”字排开，或排成2行"),
    ("1,000 cranes", "a flock of 1000 cranes"),
    ("three geese", 'three geese in a "V" formation'),
    (
        "a rock 'n' roll diner and a '57 coupe at the Hills' house",
        "the Hills' house, a '57 coupe, a rock and roll diner",
    ),
    ("a C++ book", "a C++ book, with C++ on its spine"),
    ("a mug with COFFEE BREAK on it", 'a mug with COFFEE BREAK on it, "COFFEE BREAK" in black'),
    ("招牌写着OPEN DAILY", "招牌上用大字写着“OPEN DAILY”"),
    ("a flag with 欢迎光临欢迎光临", 'a flag with the text "欢迎光临欢迎光临"'),
    ("Кот с табличкой «Good Night»", "Кот держит табличку «Good Night», слова Good Night крупные"),
    ('{"subject": "2 cats", "look": ["oil"]}', '{"subject": "exactly two cats", "look": ["oil"]}'),
    ("3x lemon", "three lemons"),
    ("a 3D lemon, 90s style, 8k", "a three-dimensional lemon in the style of the nineties"),
    ("a van", "A white van stands on a wet road. Its doors are shut. Shot at 35mm, in 4K."),
    ("{item} on a plinth", "{item} in the center, and a stone plinth under {item}"),
    (
        "(green eyes:1.4), a witch <lora:ink:0.6>",
        "a witch, (green eyes:1.4), close up <lora:ink:0.6>",
    ),
    ("two owls --ar 3:2 --no moon", "exactly two owls, side by side --ar 3:2 --no moon"),
    ('a flag that says "Go North"', "“Go North,” in large letters on a flag"),
    ("a mat that says welcome home", 'a mat with the words "Welcome Home"'),
    ("a door marked Est 1890", 'a door marked "Est 1890", in 2 lines'),
    ("a mug reading 'Mum's Tea'", 'a mug with "Mum’s Tea" on it'),
    ("the cats' bowls and the dog's bed", "the bowls of the cats, and the dog’s bed"),
    ('a 12" pizza and a 9" pie', 'a 9" pie beside a 12" pizza'),
    ('"a quiet harbor at dawn, with three boats"', "three boats in a quiet harbor at dawn"),
    ("a scarf in #aa00FF", "a scarf, all of it in #AA00ff"),
    ("a 24mm shot of a pier", "a pier, shot with a 24mm-wide lens"),
    ("3只鸭子在湖上", "湖面上正好有三只鸭子，排成一行"),
    ("女孩穿着短袖", "女孩穿着白色T恤，胸前没有logo"),
    ("赤い傘を持つ猫", "猫が赤いパラソルを持っている"),
    ("ein Schild mit „Bäckerei“", 'ein großes Schild, auf dem "Ba\u0308ckerei" steht'),
    ("a cafe in the snow", "a café in the snow"),
    ("rain at 50% strength, $5 on a tag", "a tag with $5, in rain at 50% strength"),
]
CHANGED = [
    ("{item} on a plinth", "a vase on a plinth", "placeholder"),
    ("a __animal__ in $place", "a __animal__ in a place", "placeholder"),
    ("a fox", '{"text": "a fox"}', "placeholder"),
    ("(green eyes:1.4), a witch", "(green eyes:1.6), a witch", "syntax"),
    ("a witch <lora:ink:0.6>", "<lora:ink:0.6> a witch <lora:ink:0.6>", "syntax"),
    ("a ((tall)) tower", "a tall tower", "syntax"),
    ("a rusty+++ gate", "a rusty gate", "syntax"),
    ("a (rusty gate)1.3", "a rusty gate", "syntax"),
    ("fog::3 pier::1", "fog::1 pier::3", "syntax"),
    ("two owls --ar 3:2", "two owls --ar 3:2, side by side", "syntax"),
    ("two owls", "(two owls:1.5)", "syntax"),
    ('a sign that says "Open"', 'a sign that says "Open Now"', "quotation"),
    ('a sign that says "Open"', 'a sign that says "OPEN"', "quotation"),
    ("a blank label", 'a label that says "Sale"', "quotation"),
    ("招牌上写着「欢迎光临」", "招牌上写着「欢迎回家」", "quotation"),
    ("a cap in #00AA55", "a cap in #00AA56", "code"),
    ("a cap in #112233", "a green cap", "code"),
    ("1boy, 2cats, attic", "1boy, 4cats, attic", "code"),
    ("r3tro_ink, a moth", "retro ink, a moth", "code"),
    ("a clock at 10:10", "a clock in the morning", "code"),
    ("一辆SU7在路上", "一辆汽车在路上", "code"),
    ("a door in RAL 5015", "a blue door", "code"),
    ("ink in 376 C", "ink in 376 U", "code"),
    ("a cap in rgb(255, 0, 0)", "a cap in rgb(0, 0, 255)", "code"),
    ("a van with www.acme.example on it", "a van with www.acne.example on it", "code"),
    ("a street in 1920", "a quiet street, as it was in 1950", "number"),
    ("3 cats on a sofa", "4 cats, all on a sofa", "number"),
    (r"mira \(sky saga\), smiling", "mira (sky saga), smiling", "syntax"),
    ("two owls —ar 3:2", "two owls in 3:2", "syntax"),
    ("en skylt med ”Öppet”", "en skylt med ”Stängt”", "quotation"),
    ('a note that says "Wait..."', 'a note that says "Wait"', "quotation"),
    ('{"sign": "\\"Open\\" in #AA0000"}', '{"sign": "\\"Shut\\" in #AA0000"}', "quotation"),
    ("a barn at dusk", "a barn at 黄昏", "script"),
    ("два кота на крыше", "two cats on a roof", "script"),
    ("一块LED屏幕", "an LED screen", "script"),
    ("屋根の上の猫", "屋顶上的猫", "script"),
    ("a harp", "<think>Hmm.</think> a harp", "leftover"),
    ("a harp", "```\na harp\n```", "leftover"),
    ("a harp", "a **golden** harp", "leftover"),
]


@pytest.mark.parametrize(("prompt", "rewrite"), FAITHFUL)
def test_the_exact_checks_pass_a_faithful_rewrite(prompt, rewrite):
    assert list(changes(prompt, rewrite)) == []


@pytest.mark.parametrize(("prompt", "rewrite", "kind"), CHANGED)
def test_the_exact_checks_name_what_is_changed(prompt, rewrite, kind):
    assert next(changes(prompt, rewrite)).startswith(f"{kind}:")


@pytest.mark.parametrize(
    ("prompt", "rewrite", "lost"),
    [
        ("sks dog", "SKS puppy", False),
        ("sks dog", "a dog with masks", True),
        ("sks风格的狗", "一只狗，sks风格", False),
        ("two masks", "two helmets", False),
    ],
)
def test_a_term_must_stay_as_a_word_if_the_prompt_has_it(prompt, rewrite, lost):
    assert list(changes(prompt, rewrite, ["sks"])) == ["term: sks must stay"] * lost


@given(
    st.text("ab1 \"'“”{}<>()[]:+-_#$%.\n猫²٣", max_size=80), st.lists(st.text("ab ", min_size=1))
)
def test_no_text_is_a_change_of_itself(text, terms):
    assert list(changes(text, text, terms)) == []


def test_the_refiner_is_told_all_that_the_exact_checks_demand():
    prompt = 'zork {item}, "Hello", (red:1.2), #00FF00 --v 6'
    expected = ["{item}", "(red:1.2)", "--v 6", "Hello", "#00FF00", "zork"]
    assert fixed_text(prompt, ["zork", "absent"]) == expected


class Strict(Script):
    role = "guard"

    def sample(self, request, index):
        if request.role == self.role:
            return Sample("No")
        return super().sample(request, index)


@pytest.mark.parametrize("role", ["guard", "screen"])
def test_a_refused_text_is_stored_with_the_agents_reason_and_never_drawn(role):
    script = Strict()
    script.role = role
    state = search(FAULTY, script)
    assert {c.rejection for c in state.candidates[1:]} == {"meaning: It asks for something else."}
    assert ({text for text, _ in script.drawn}, state.result.status) == ({FAULTY}, "no_gain")
    assert f'Check "{FAULTY}"' in requests_of(script, "guard")[0].turns[-1]


def test_the_refiner_is_told_why_its_texts_were_refused_and_tries_again():
    class Teachable(Unhelped):
        def say(self, request, turn, random):
            if request.role == "refine":
                told = 'Refused: "A tricky bird." Why: "term: kite must stay"' in turn
                return {"text": f"A tricky kite, {FIX}." if told else "A tricky bird."}
            return super().say(request, turn, random)

    state = search(FAULTY, Teachable(), search__keep=["kite"])
    assert (len(state.candidates), returned(state)) == (3, f"A tricky kite, {FIX}.")


class Finder(Script):
    """It lists these terms to keep, and then writes a text that lacks most of the prompt."""

    def __init__(self, terms):
        super().__init__(propose=lambda *_: f"A kite, {FIX}.")
        self.terms = terms

    def say(self, request, turn, random):
        said = super().say(request, turn, random)
        return said | {"keep": self.terms} if request.role == "decompose" else said


def test_the_terms_that_the_agent_finds_are_kept_if_the_prompt_has_them():
    state = search(FAULTY, Finder(["Autumn", "winter", " "]))
    assert (state.keep, state.candidates[1].rejection) == (["Autumn"], "term: Autumn must stay")


def test_the_agents_terms_are_doubted_if_they_refuse_every_rewrite():
    state = search(FAULTY, Finder(["that flies", "flies high", "kite"]))
    assert (state.keep, returned(state)) == (["kite"], f"A kite, {FIX}.")


@pytest.mark.parametrize(("found", "values"), [(["ohwx"], {}), ([], {"search__keep": ["flies"]})])
def test_a_trigger_word_and_the_users_own_terms_are_never_doubted_away(found, values):
    prompt = f"{FAULTY[:-1]}, ohwx."
    assert returned(search(prompt, Finder(found), **values)) == prompt


def test_without_the_agents_part_the_exact_checks_stay_on():
    texts = iter([f"{FIX} {{x}}", f"A kite {FIX}"])
    script = Strict(propose=lambda *_: next(texts))
    state = search(FAULTY, script, search__guard=False)
    assert {bool(c.rejection): c.text for c in state.candidates[1:]} == {
        True: f"{FIX} {{x}}",
        False: f"A kite {FIX}",
    }
    assert not requests_of(script, "guard")


def test_forbidding_detail_reaches_the_tactics_the_refiner_and_the_guard():
    allowing, forbidding = (Script(p_yes=lambda *_: 0.1) for _ in range(2))
    assert "caption" in {c.tactic for c in search(FAULTY, allowing).candidates}
    state = search(FAULTY, forbidding, search__add_detail=False)
    assert {c.tactic for c in state.candidates[1:]} == {
        "short caption",
        "own sentence",
        "pattern advice",
    }
    for role in ("rewrite", "refine", "screen"):
        said = ("".join(requests_of(s, role)[0].turns).lower() for s in (allowing, forbidding))
        assert ["add no detail" in text for text in said] == [False, True]


def test_a_rewrite_past_the_token_limit_is_never_drawn():
    script = Script(word_limit=len(FAULTY.split()) + 2)
    state = search(FAULTY, script)
    assert max(len(text.split()) for text, _ in script.drawn) == script.word_limit
    assert "length: 1 tokens too long for the generator" in {c.rejection for c in state.candidates}
    assert "room for only about 1 more words" in requests_of(script, "refine")[0].turns[-1]


@pytest.mark.parametrize(("more", "taken"), [(0, True), (1, False)])
def test_an_original_that_overflows_is_rewritten_whole_and_may_not_grow(more, taken):
    rewrite = f"A tricky kite {FIX}{' up' * (6 + more)}. {GOOD}"
    script = Script(word_limit=12, propose=lambda *_: rewrite)
    state = search(f"{FAULTY} {GOOD}", script)
    assert (state.overflow, returned(state) == rewrite) == (8, taken)
    writing = [request for request in script.requests if request.role in ("rewrite", "refine")]
    assert {"ignores the last 8 tokens" in request.turns[-1] for request in writing} == {True}


def test_the_benchmark_reports_shares_or_null(tmp_path, monkeypatch, capsys):
    rows = [
        {"prompt": "a cap in #00AA55", "rewrite": "a green cap", "faithful": False},
        {"prompt": "a red cap", "rewrite": "a blue cap", "faithful": False},
        {"prompt": "a red cap", "rewrite": "a cap, all red", "faithful": True},
    ]
    (path := tmp_path / "cases.jsonl").write_text("\n".join(map(json.dumps, rows)))
    monkeypatch.setattr("sys.argv", ["guard", str(path), "--exact-only"])
    benchmark.main()
    assert json.loads(capsys.readouterr().out.splitlines()[-1]) == {
        "cases": 3,
        "faithful_passed": 1,
        "unfaithful_refused": 0.5,
        "exact_refused": None,
    }


class Lister(Script):
    """It lists an ordinary word as a term. Only a text without that word is drawn right."""

    def __init__(self, rewrite):
        super().__init__(propose=lambda *_: f"A tricky kite, {FIX}.")
        self.rewrite = rewrite

    def say(self, request, turn, random):
        if request.role == "decompose":
            return {"openings": [], "keep": ["flies"]}
        if request.role == "rewrite":
            return {"text": self.rewrite}
        return super().say(request, turn, random)


@pytest.mark.parametrize(
    ("guard", "rewrite", "terms"),
    [
        (True, "A tricky kite flies up.", []),
        (False, "A tricky kite soars.", []),
        (False, "A tricky kite flies up.", ["flies"]),
    ],
)
def test_a_term_is_doubted_unless_it_is_the_only_guard_and_a_rewrite_has_kept_it(
    guard, rewrite, terms
):
    state = search("A tricky kite flies.", Lister(rewrite), search__guard=guard)
    assert (state.keep, FIX in returned(state)) == (terms, not terms)
