import asyncio
from contextlib import aclosing
from random import Random

import accelerate
import numpy as np
import pytest
import torch
from peft import LoraConfig, get_peft_model_state_dict
from PIL import Image
from safetensors.torch import load_file, save_file

from benchmarks.shapes.checker import inventory, read_figures
from benchmarks.shapes.world import random_scene, render
from genpilot import UsageError, load_settings
from genpilot.models.diffusion import Diffusion
from genpilot.models.preflight import find_revisions
from genpilot.ports import Blank, Filtered, JobError, PromptError
from genpilot.records import PLAIN, Frame
from tests.models.tiny_pipelines import BUILDERS, stable_diffusion

SMALL = {"device": "cpu", "width": 32, "height": 32}


def generator(preset, **values):
    named = {f"generator.{key}": value for key, value in values.items()}
    return Diffusion(load_settings([preset], named).generator)


def draw(model, *requests):
    async def pixels():
        async with aclosing(model):
            pictures = await asyncio.gather(*(model.draw(*request) for request in requests))
        return [np.asarray(picture.open(), dtype=int) for picture in pictures]

    return asyncio.run(pixels())


@pytest.mark.parametrize(
    ("preset", "steps", "guidance", "side", "tokens", "framing"),
    [
        ("z-image-turbo", 8, 0, 1024, 512, 3),
        ("flux-schnell", 4, 0, 1024, 256, 1),
        ("flux-dev", 28, 3.5, 1024, 512, 1),
        ("sd14", 50, 7.5, 512, 77, 2),
        ("sd21", 50, 7.5, 768, 77, 2),
        ("sd3", 28, 7.0, 1024, 256, 1),
        ("pixart-alpha", 20, 4.5, 1024, 120, 1),
        ("sana", 20, 4.5, 1024, 300, 1),
    ],
)
def test_a_preset_draws_through_its_real_pipeline(
    tmp_path, preset, steps, guidance, side, tokens, framing
):
    torch.manual_seed(0)
    BUILDERS[preset]().save_pretrained(tmp_path)
    binned = preset in (
        "pixart-alpha",
        "sana",
    )  # These round any size up to 1024 unless told not to.
    options = {"use_resolution_binning": False} if binned else {}
    model = generator(preset, model=str(tmp_path), options=options, **SMALL)
    stock = load_settings([preset]).generator
    assert (stock.width, stock.height) == (side, side)
    assert (model.arguments["num_inference_steps"], model.arguments["guidance_scale"]) == (
        steps,
        guidance,
    )
    assert model.arguments.get("max_sequence_length", 77) == tokens
    assert model.arguments.get("clean_caption", "absent") == (False if binned else "absent")
    if stock.dtype != "auto":
        assert model.pipelines[0].transformer.dtype == torch.bfloat16
    word = "red" if tokens == 77 else "kite"
    texts = [" ".join([word] * (tokens - framing + extra)) for extra in (0, 3)]
    assert [asyncio.run(model.spare_tokens(text)) for text in texts] == [0, -3]
    first, second = draw(model, ("a kite", 1), ("a kite", 2))
    assert first.shape == (32, 32, 3)
    assert (first != second).any()


def test_an_image_depends_on_its_seed_and_not_on_its_batch():
    (alone,) = draw(generator("demo"), ("two red circles", 5))
    _, among, other = draw(
        generator("demo"), ("a blue square", 5), ("two red circles", 5), ("two red circles", 6)
    )
    assert np.abs(alone - among).max() <= 2 < np.abs(alone - other).max()


def test_the_demo_model_draws_plain_captions_right():
    random = Random(99)
    scenes = [random_scene(random) for _ in range(40)]
    assert all(inventory(read_figures(render(s.figures))) == inventory(s.figures) for s in scenes)
    images = draw(generator("demo"), *((scene.caption, 0) for scene in scenes))
    found = [inventory(read_figures(Image.fromarray(image.astype("uint8")))) for image in images]
    assert sum(f == inventory(scene.figures) for f, scene in zip(found, scenes, strict=True)) >= 36


def test_a_blanked_image_is_filtered(tmp_path):
    stable_diffusion("epsilon", checker=True).save_pretrained(tmp_path)
    with pytest.raises(Filtered):
        draw(generator("sd14", model=str(tmp_path), steps=2, **SMALL), ("a kite", 1))


def test_lora_weights_and_a_negative_prompt_change_the_image(tmp_path):
    pipeline = generator("demo").pipelines[0]
    torch.manual_seed(0)
    pipeline.unet.add_adapter(LoraConfig(r=2, target_modules=["to_v"], init_lora_weights=False))
    pipeline.save_lora_weights(tmp_path, unet_lora_layers=get_peft_model_state_dict(pipeline.unet))
    lora = {"lora": str(tmp_path)}
    plain, adapted, muted, negative = (
        draw(generator("demo", **values), ("a red circle", 1))[0]
        for values in ({}, lora, lora | {"lora_scale": 0}, {"negative_prompt": "a red square"})
    )
    assert (plain != adapted).any()
    assert (plain != negative).any()
    assert (plain == muted).all()


def test_a_setting_that_the_pipeline_cannot_take_stops_the_job():
    with pytest.raises(JobError, match="takes no sharpness"):
        generator("demo", options={"sharpness": 2})
    with pytest.raises(JobError, match=r"cannot draw at all.*divisible by 8"):
        draw(generator("demo", width=30, height=30), ("a red circle", 1))


def test_a_text_that_breaks_the_pipeline_fails_alone():
    with pytest.raises(PromptError, match="could not draw this row"):
        draw(generator("demo"), ("\ud800", 1))


def test_nan_is_a_blank_image():
    model = generator("demo")
    next(model.pipelines[0].unet.parameters()).data.fill_(torch.nan)
    with pytest.raises(Blank):
        draw(model, ("a red circle", 1))


def small(preset, folder, offload=False, **values):
    named = {
        f"generator.{k}": v
        for k, v in (SMALL | {"model": str(folder), "steps": 2} | values).items()
    }
    return Diffusion(load_settings([preset], named).generator, (), offload)


@pytest.mark.parametrize("preset", ["z-image-turbo", "flux-dev"])
def test_offloading_and_a_failed_compilation_leave_the_image_as_it_is(
    tmp_path, preset, caplog, monkeypatch
):
    def broken(graph, inputs):
        raise RuntimeError("Python.h: No such file")

    # diffusers asks for "cpu:0", to which a parameter cannot be moved in place as to a GPU.
    real = accelerate.cpu_offload
    monkeypatch.setattr(accelerate, "cpu_offload", lambda model, _, **kw: real(model, "cpu", **kw))
    torch.manual_seed(0)
    BUILDERS[preset]().save_pretrained(tmp_path)
    models = [small(preset, tmp_path, offload) for offload in (False, True, "layers", False)]
    models[-1].pipelines[0].transformer.compile_repeated_blocks(backend=broken)
    with torch.compiler.set_stance("default"):
        plain, *others = (draw(model, ("a kite", 1))[0] for model in models)
    assert all((plain == other).all() for other in others)
    assert "could not be compiled" in caplog.text


@pytest.mark.parametrize(("preset", "part"), [("flux-dev", "transformer"), ("sd21", "unet")])
def test_a_single_file_replaces_the_denoiser_of_its_base(tmp_path, preset, part):
    torch.manual_seed(0)
    base, file = tmp_path / "base", tmp_path / "mine.safetensors"
    BUILDERS[preset]().save_pretrained(base)
    (stock,) = draw(small(preset, base), ("a kite", 1))
    stored = base / part / "diffusion_pytorch_model.safetensors"
    save_file({name: -value for name, value in load_file(stored).items()}, file)
    (single,) = draw(small(preset, file, base=str(base)), ("a kite", 1))
    stored.write_bytes(file.read_bytes())
    assert (single == draw(small(preset, base), ("a kite", 1))[0]).all()
    assert (single != stock).any()


@pytest.mark.parametrize(
    ("content", "cause"), [(None, "no such file"), (b"<html>", "no checkpoint")]
)
def test_a_single_file_that_is_none_is_refused(tmp_path, content, cause):
    if content:
        (tmp_path / "a.safetensors").write_bytes(content)
    chosen = load_settings(values={"generator.model": str(tmp_path / "a.safetensors")})
    with pytest.raises(UsageError, match=cause):
        find_revisions({"generator": chosen.generator})


def test_rows_of_one_size_share_a_batch_and_each_keeps_its_negative_prompt(tmp_path):
    BUILDERS["sd14"]().save_pretrained(tmp_path)

    def model():
        return generator("sd14", model=str(tmp_path), steps=2, negative_prompt="blue", **SMALL)

    wide, red = Frame(aspect_ratio="2:1"), Frame(negative_prompt="red")
    together, batches = model(), []
    together.pipelines[0].unet.register_forward_pre_hook(
        lambda _, given: batches.append(len(given[0]))
    )
    images = draw(together, *(("a kite", 1, frame) for frame in (PLAIN, wide, red, wide)))
    assert [image.shape[:2] for image in images] == [(32, 32), (24, 48)] * 2
    assert set(batches) == {2 * 2}  # With guidance, each image is denoised twice.
    (alone,) = draw(model(), ("a kite", 1, red))
    assert abs(images[2] - alone).max() <= 1 < abs(images[2] - images[0]).max()
