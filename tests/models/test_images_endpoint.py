"""A generator on an images endpoint, and the images that are no evidence."""

import base64
from io import BytesIO

import numpy as np
import pytest
from PIL import Image, ImageDraw

from benchmarks.scripted import Script, paint, painted
from benchmarks.server import Server, as_request
from genpilot.models.remote_images import estimated_spare_tokens
from genpilot.picture import Picture
from genpilot.ports import HARMLESS, Blank, ChatRequest, Filtered, JobError, Repeated
from tests.models.support import ask, drawn, error, watched

BLACK = Picture.of(Image.new("RGB", (64, 64)))


def shows(picture):
    return 200, {"data": [{"b64_json": base64.b64encode(picture.png).decode()}]}


def like_openai(body):
    unknown = body.keys() - {"model", "prompt", "size"}
    return unknown and error(400, f"Unknown parameter: '{min(unknown)}'.", code="unknown_parameter")


@pytest.mark.parametrize("preset", ["vllm-omni", "sglang-diffusion"])
def test_the_steps_the_guidance_and_the_seed_are_sent(server, preset):
    bodies = watched(server)
    (picture,) = drawn(
        server.url, ("a kite", 7), presets=["flux-dev", preset], negative_prompt="fog"
    )
    assert painted(picture) == ("a kite", 7)
    shaping = {"num_inference_steps": 28, "guidance_scale": 3.5, "negative_prompt": "fog"}
    assert bodies[0].items() >= (shaping | {"size": "1024x1024"}).items()


def test_openais_endpoint_is_asked_without_what_it_refuses(server):
    server.interfere = like_openai
    assert [painted(p)[0] for p in drawn(server.url, ("a kite", 7), ("a cat", 8))] == [
        "a kite",
        "a cat",
    ]


@pytest.mark.parametrize("setting", ["steps", "guidance"])
def test_a_setting_that_the_endpoint_does_not_take_is_refused(server, setting):
    server.interfere = like_openai
    (fault,) = drawn(server.url, ("a kite", 7), **{setting: 4})
    assert (type(fault), f"does not take generator.{setting}" in str(fault)) == (JobError, True)


def test_a_prompt_that_names_a_parameter_does_not_cost_the_job_that_parameter(server):
    bodies = watched(server, error(400, "Cannot draw: a sunflower seed"))
    _, picture = drawn(server.url, ("a sunflower seed", 1), ("a kite", 2))
    assert (painted(picture), all("seed" in body for body in bodies)) == (("a kite", 2), True)


def test_a_moderated_prompt_is_filtered_and_a_text_has_a_limit(server):
    watched(server, error(400, code="moderation_blocked"))
    assert type(drawn(server.url, ("a kite", 8))[0]) is Filtered
    assert [estimated_spare_tokens("x" * n, None) for n in (32_000, 32_001)] == [0, -1]


@pytest.mark.parametrize("elsewhere", [True, False])
def test_an_image_at_a_url_is_fetched_without_the_key(server, monkeypatch, elsewhere):
    monkeypatch.setenv("GENPILOT_GENERATOR_API_KEY", "sk-for-the-endpoint")
    with Server(Script()).running() as other:
        holder = other if elsewhere else server
        holder.fetch = lambda path: (200, paint("a kite", 3).png)
        watched(server, (200, {"data": [{"url": f"{other.url if elsewhere else '/v1'}/a.png"}]}))
        assert painted(drawn(server.url, ("a kite", 3))[0]) == ("a kite", 3)
    assert holder.fetched == [("/v1/a.png", None)]


def test_a_blank_image_is_missing_and_a_generator_of_nothing_else_stops_the_job(server):
    server.interfere = lambda body: shows(BLACK) if body["prompt"] != HARMLESS else None
    assert type(drawn(server.url, ("a kite", 1))[0]) is Blank
    server.interfere = lambda body: shows(BLACK)
    (fault,) = drawn(server.url, ("a kite", 1))
    assert (type(fault), "draws blank images" in str(fault)) == (JobError, True)


def test_an_image_counts_once_and_a_generator_that_keeps_repeating_stops_the_job(server):
    server.interfere = lambda body: (
        shows(paint("a kite", 42)) if body["prompt"] != HARMLESS else None
    )
    first, again, repeat = drawn(server.url, ("a kite", 1), ("a kite", 1), ("a kite", 2))
    assert (first, type(repeat)) == (again, Repeated)
    server.interfere = lambda body: shows(paint(body["prompt"], 42))
    _, fault = drawn(server.url, ("a kite", 1), ("a kite", 2))
    assert (type(fault), "same image on every seed" in str(fault)) == (JobError, True)


@pytest.mark.parametrize("side", [64, 1024])
@pytest.mark.parametrize("mode", ["RGBA", "LA", "P"])
@pytest.mark.parametrize("ink", [0, 255])
def test_the_judge_sees_line_art_on_a_transparent_ground(server, side, mode, ink):
    art = Image.new("RGBA", (side, side), (ink, ink, ink, 0))
    ImageDraw.Draw(art).line((0, 0, side, side), (ink, ink, ink, 255), side // 16)
    (art.quantize() if mode == "P" else art.convert(mode)).save(file := BytesIO(), "PNG")
    bodies = watched(server, shows(Picture(file.getvalue())))
    (picture,) = drawn(server.url, ("a line", 1))
    ask(server.url, ChatRequest("caption", ("Describe.",), 9, picture))
    sent = Image.open(BytesIO(as_request(bodies[-1]).picture.png))
    assert (sent.mode, np.ptp(np.asarray(sent)) > 200) == ("RGB", True)
    assert Image.open(BytesIO(picture.png)).mode == "RGBA"
