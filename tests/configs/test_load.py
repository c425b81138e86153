import re
from typing import get_args

import pytest

from genpilot import UsageError, load_settings
from genpilot.configs.load import KEYS, parse_values, preset_names
from genpilot.configs.settings import RoleName
from tests.support import ROOT


def test_the_defaults_are_the_real_models():
    settings = load_settings()
    assert (settings.generator.model, settings.generator.guidance) == (
        "Tongyi-MAI/Z-Image-Turbo",
        0,
    )
    assert settings.agent.model == "Qwen/Qwen3-VL-8B-Instruct"


@pytest.mark.parametrize("preset", sorted(set(preset_names()) - {"demo"}))
def test_only_the_demo_selects_the_demo_models(preset):
    assert not re.search("builtin|Smol", load_settings([preset]).model_dump_json())


def test_the_paper_preset_layers_over_a_generator():
    settings = load_settings(["flux-schnell", "paper"])
    search = settings.search
    assert (search.candidates, search.clusters, search.rounds) == (20, 5, 10)
    assert settings.generator.steps == 4


def test_another_model_takes_nothing_from_the_one_it_replaces():
    assert load_settings(values={"generator.model": "mine"}).generator.guidance is None
    assert load_settings(["demo", "sd14"]).generator.dtype == "auto"
    assert load_settings(["sd14"], {"generator.model": "mine"}).generator.steps == 50


def test_files_and_values_layer_in_order(tmp_path):
    path = tmp_path / "mine.yaml"
    path.write_text("search:\r\n  rounds: 7\r\n  clusters: 2\r\n", "utf-16")
    search = load_settings(["paper", path], {"search.clusters": 4}).search
    assert (search.candidates, search.rounds, search.clusters) == (20, 7, 4)


def test_a_seat_follows_the_agent_but_its_key_stays_with_its_host():
    agent = {"agent.base_url": "http://a/v1", "agent.api_key_env": "MINE"}
    near = load_settings(values=agent | {"judge.model": "other"}).judge
    far = load_settings(values=agent | {"judge.base_url": "http://b/v1"}).judge
    assert (near.base_url, near.api_key_env, far.api_key_env) == ("http://a/v1", "MINE", None)


def test_text_settings_are_taken_as_typed():
    typed = ["generator.negative_prompt=no", "search.instruction={prompt}", "search.memory=no"]
    assert list(parse_values(typed).values()) == ["no", "{prompt}", False]


def test_endpoints_and_batch_sizes_do_not_shape_results():
    values = {"agent.base_url": "http://a/v1", "generator.batch_size": 1, "concurrency": 3}
    assert load_settings(values=values).identity() == load_settings().identity()
    assert load_settings(values={"seed": 1}).identity() != load_settings().identity()


@pytest.mark.parametrize(
    ("configs", "values", "message"),
    [
        (["dem"], {}, "Did you mean demo"),
        ([], {"search.round": 1}, "Unknown setting search.round. Did you mean search.rounds"),
        ([], {"rounds": 1}, "Did you mean search.rounds"),
        ([], {"search.rounds": 0}, "search.rounds: Input should be greater than 0"),
        ([], {"roles.refin.max_items": 1}, "Unknown role refin. The roles are: decompose"),
        ([], {"roles.refine.max_item": 1}, "Did you mean roles.refine.max_items"),
        ([], {"roles.refine.template": "nowhere.jinja"}, "must name a UTF-8 file"),
        ([], {"search.questions": [{"text": "A?", "kind": "x"}]}, "should be 'object'"),
        ([], {"agent": "qwen"}, "Bad setting agent"),
        ([], {"judge.format": "plain"}, "judge.format cannot be plain"),
        ([], {"agent.base_url": "localhost:8000"}, "must look like http"),
    ],
)
def test_a_mistake_is_explained(configs, values, message):
    with pytest.raises(UsageError, match=message):
        load_settings(configs, values)


@pytest.mark.parametrize("key", ["base_url", "api_key", "api_key_env", "api_key_secret"])
def test_a_secret_given_as_a_setting_is_refused_and_not_repeated(key):
    with pytest.raises(UsageError) as refusal:
        load_settings(values={f"agent.{key}": "https://me:sk-hidden@host/v1"})
    assert "sk-hidden" not in str(refusal.value)


def test_every_setting_and_preset_is_documented():
    page = (ROOT / "docs/configuration.md").read_text("utf-8")
    names = {key.rpartition(".")[2] for key in KEYS} | {*preset_names(), *get_args(RoleName)}
    assert [name for name in sorted(names) if f"`{name}`" not in page] == []
