import datasets
import pytest
import torch
import trl
from transformers import AutoConfig, AutoModelForCausalLM, AutoTokenizer

import genpilot
from benchmarks.scripted import FIX, Script
from genpilot import UsageError
from genpilot.export.training import Recipe, export_training_set
from genpilot.io.storage import Folder
from tests.support import FAULTY, catalog, prompts, run, settings

SMALL = "HuggingFaceTB/SmolLM2-135M-Instruct"


@pytest.fixture(scope="module")
def base(tmp_path_factory):
    """A real architecture and tokenizer, with a few random weights."""
    folder, sizes = (
        tmp_path_factory.mktemp("base"),
        {
            "hidden_size": 64,
            "intermediate_size": 64,
            "num_hidden_layers": 1,
            "num_attention_heads": 1,
            "num_key_value_heads": 1,
        },
    )
    torch.manual_seed(0)
    AutoModelForCausalLM.from_config(
        AutoConfig.from_pretrained(SMALL, **sizes), dtype="float32"
    ).save_pretrained(folder)
    AutoTokenizer.from_pretrained(SMALL).save_pretrained(folder)
    return str(folder)


@pytest.fixture(scope="module")
def searched(tmp_path_factory):
    run(folder := tmp_path_factory.mktemp("searched"), prompts(16))
    return folder / "out"


def test_training_resumes_and_gives_a_folder_that_rewrites(base, searched, tmp_path):
    steps, options = [], {"base": base, "dpo": True, "epochs": 1, "batch_size": 2, "rank": 2}

    def interrupt(stage, step, _):
        if step == 3:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        genpilot.train([searched], tmp_path / "model", on_step=interrupt, **options)
    with pytest.raises(UsageError, match="other data or options"):
        genpilot.train([searched], tmp_path / "model", **options | {"rank": 4})
    genpilot.train(
        [searched], tmp_path / "model", on_step=lambda *said: steps.append(said[:2]), **options
    )
    assert (steps[:2], ("dpo", 1) in steps) == ([("sft", 3), ("sft", 4)], True)
    old, new = (
        AutoModelForCausalLM.from_pretrained(path).state_dict()
        for path in (base, tmp_path / "model")
    )
    assert old.keys() == new.keys()
    assert not all(torch.equal(old[name], new[name].to(old[name].dtype)) for name in old)
    assert "model-labelled" in (tmp_path / "model/README.md").read_text()
    assert not list(tmp_path.glob("model/_*"))
    with pytest.raises(UsageError, match="finished rewriter"):
        genpilot.train([searched], tmp_path / "model", **options)

    values = {
        "refiner.model": str(tmp_path / "model"),
        "roles.apply": {"reply_tokens": 1, "truncate": True},
    }
    summary = genpilot.rewrite(
        catalog(tmp_path, ["A cat."]), tmp_path / "out", genpilot.load_settings((), values)
    )
    assert list(summary.usage) == ["apply"]


def test_the_reward_draws_and_judges_and_grpo_takes_steps_on_it(base, searched, tmp_path, script):
    with genpilot.Reward(
        settings(search__keep=["kite"]), images=2, open_models=script.open
    ) as reward:
        completions = [
            FAULTY,
            [{"role": "assistant", "content": f"{FAULTY[:-1]}, {FIX}."}],
            "A bird.",
        ]
        rewards = reward(
            completions=completions,
            source_prompt=[FAULTY] * 3,
            questions=[["Is the kite visible?"]] * 3,
        )
        assert rewards == pytest.approx([0.07, 0.95, 0], abs=0.021)
        assert (len(script.drawn), len({seed for _, seed in script.drawn})) == (4, 2)
    export_training_set([Folder(searched)], "prompts", str(tmp_path / "set"), Recipe())
    data = datasets.load_dataset(str(tmp_path / "set"), cache_dir=str(tmp_path / "cache"))["train"]
    data = data.map(lambda _: {"source_prompt": FAULTY})  # It has no code that a rewrite must keep.
    options = {
        "max_steps": 2,
        "num_generations": 4,
        "per_device_train_batch_size": 4,
        "max_completion_length": 2,
    }
    quiet = {
        "use_cpu": True,
        "bf16": False,
        "report_to": "none",
        "save_strategy": "no",
        "logging_steps": 1,
    }
    with genpilot.Reward(settings(), open_models=Script().open) as reward:
        trainer = trl.GRPOTrainer(
            str(base), reward, trl.GRPOConfig(str(tmp_path / "grpo"), **options, **quiet), data
        )
        assert trainer.train().global_step == 2
    assert trainer.state.log_history[0]["rewards/right_images/mean"] > 0
