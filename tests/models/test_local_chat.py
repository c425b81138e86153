"""The in-process back end, on real models."""

import asyncio
import json
import math
from dataclasses import replace

import pytest
import torch
import transformers
from torch.nn.functional import scaled_dot_product_attention

from benchmarks.shapes.world import Figure, render
from genpilot.agents import roles
from genpilot.configs.settings import AgentSettings
from genpilot.models import cpu_kernels, hardware
from genpilot.models.decoding import Context
from genpilot.models.local_chat import LocalChat
from genpilot.models.local_model import LocalPlain
from genpilot.picture import Picture
from genpilot.ports import ChatRequest, JobError, TooLong
from tests.models.tiny_pipelines import SMALL

VISION = AgentSettings(
    model="HuggingFaceTB/SmolVLM-256M-Instruct",
    dtype="float32",
    processor={"do_image_splitting": False, "size": {"longest_edge": 512}},
)
TEXT = AgentSettings(model="HuggingFaceTB/SmolLM2-135M-Instruct", dtype="float32")
RED, BLUE = (Picture.of(render((Figure(c, "circle", 32, 32, 20),))) for c in ("red", "blue"))


@pytest.fixture(scope="module")
def chat():
    return LocalChat(VISION)


def complete(model, *requests):
    async def gather():
        return await asyncio.gather(*map(model.complete, requests))

    return asyncio.run(gather())


def question(picture, *turns):
    return ChatRequest("answer", turns, 1, picture, logprobs=True)


def test_cached_and_batched_answers_equal_those_of_the_stock_model(chat):
    requests = [
        question(RED, "Is the circle red? Answer yes or no."),
        question(RED, "Is it blue?"),
        question(BLUE, "Is it a cat?", "No", "Is it blue?"),
        question(None, "Is snow white?"),
    ]
    replies = complete(chat, *requests)
    local = chat._local
    for request, reply in zip(requests, replies, strict=True):
        inputs = local.encode(chat._render(request.turns, request.picture), request.picture)
        with torch.inference_mode():
            expected = local.model(**inputs).logits[0, -1].log_softmax(-1).topk(5).values
        assert [p for _, p in reply.samples[0].first_token[:5]] == pytest.approx(expected, abs=2e-3)
        assert reply.usage.input_tokens == inputs.input_ids.shape[1]
    assert replies[0].usage.cached_tokens == 0
    assert replies[1].usage.cached_tokens > 64
    assert replies[0].samples[0].text.strip() == "Yes"


def test_samples_fit_the_schema_and_follow_their_seed(chat):
    schema = roles.Ratings.model_json_schema()
    request = ChatRequest("rate", ("Rate it.",), 40, RED, schema, temperature=2, samples=4, seed=1)
    (alone,), (_, among) = (
        complete(chat, request),
        complete(chat, replace(request, seed=9), request),
    )
    assert alone.samples == among.samples
    assert len({roles.Ratings.model_validate_json(sample.text) for sample in alone.samples}) > 1


def test_a_request_past_the_context_fails_its_prompt(chat):
    with pytest.raises(TooLong):
        complete(chat, question(None, "word " * 9_000))


@pytest.mark.skipif(not hardware.X86_BFLOAT16, reason="the kernels are for CPUs with bfloat16")
def test_the_cpu_kernels_agree_with_float32(chat):
    tuned = LocalChat(VISION.model_copy(update={"dtype": "bfloat16", "device": "cpu"}))
    assert tuned._model.config._attn_implementation == cpu_kernels.ATTENTION
    requests = [question(picture, "Is it red? Answer yes or no.") for picture in (RED, BLUE)]
    for exact, fast in zip(complete(chat, *requests), complete(tuned, *requests), strict=True):
        token, logprob = exact.samples[0].first_token[0]
        assert math.exp(dict(fast.samples[0].first_token)[token]) == pytest.approx(
            math.exp(logprob), abs=0.12
        )


@pytest.mark.parametrize("length", [3, 700])
def test_attention_by_head_is_ordinary_attention(length):
    query, key, value = (torch.randn(1, h, n, 8) for h, n in ((6, length), (2, 700), (2, 700)))
    mask = torch.where(torch.rand(1, 1, length, 700) < 0.5, 0, -torch.inf)
    expected = scaled_dot_product_attention(query, key, value, mask, scale=0.3, enable_gqa=True)
    attended, _ = cpu_kernels._attend_by_head(None, query, key, value, mask, 0.3)
    torch.testing.assert_close(attended, expected.transpose(1, 2))


def test_an_image_laid_out_in_two_dimensions_keeps_its_positions():
    rope = {"rope_type": "default", "mrope_section": [2, 1, 1], "rope_theta": 100.0}
    text = SMALL | {
        "vocab_size": 20,
        "num_key_value_heads": 1,
        "head_dim": 8,
        "rope_parameters": rope,
    }
    vision = {"depth": 1, "hidden_size": 16, "num_heads": 2, "out_hidden_size": 16, "patch_size": 2}
    config = transformers.Qwen3VLConfig(
        text_config=text | {"initializer_range": 0.5},
        vision_config=vision | {"intermediate_size": 16, "deepstack_visual_indexes": [0]},
        image_token_id=9,
    )
    torch.manual_seed(0)
    model = transformers.Qwen3VLForConditionalGeneration(config).eval()
    image = {"pixel_values": torch.randn(16, 24), "image_grid_thw": torch.tensor([[1, 4, 4]])}

    def inputs(tokens):
        ids = torch.tensor([tokens])
        return image | {"input_ids": ids, "mm_token_type_ids": (ids == 9).int()}

    start, tails = [1, 9, 9, 9, 9, 2], [[3, 4, 5], [6]]
    with torch.inference_mode():
        context = Context.start(model, inputs(start)).read(model, [0, 0], tails)
        expected = torch.stack([model(**inputs(start + tail)).logits[0, -1] for tail in tails])
    torch.testing.assert_close(context.logits, expected, atol=1e-4, rtol=0)


def test_a_text_model_chats_but_cannot_be_shown_an_image():
    chat = LocalChat(TEXT)
    request = ChatRequest("rewrite", ("Name a fruit.",), 60, schema=roles.Grade.model_json_schema())
    assert json.loads(complete(chat, request)[0].samples[0].text).keys() == {"rating"}
    with pytest.raises(JobError, match="cannot see"):
        complete(chat, question(RED, "Is it red?"))


def test_a_plain_model_continues_text():
    (reply,) = complete(LocalPlain(TEXT), ChatRequest("instruct", ("one, two, three,",), 2))
    assert reply.samples[0].text == " four,"


def test_a_plain_captioner_is_given_only_the_image(tmp_path):
    vision = SMALL | {"image_size": 32, "patch_size": 16}
    text = SMALL | {
        "vocab_size": 8,
        "bos_token_id": 2,
        "sep_token_id": 3,
        "encoder_hidden_size": 16,
    }
    model = transformers.BlipForConditionalGeneration(
        transformers.BlipConfig(text_config=text, vision_config=vision)
    )
    model.text_decoder.cls.predictions.bias.data[5] = 99
    model.save_pretrained(tmp_path)
    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "kite", "a", "b"]
    tokenizer = transformers.BertTokenizer(vocab={word: index for index, word in enumerate(words)})
    pixels = transformers.BlipImageProcessorPil(size={"height": 32, "width": 32})
    transformers.BlipProcessor(pixels, tokenizer).save_pretrained(tmp_path)
    captioner = LocalPlain(AgentSettings(model=str(tmp_path), format="plain"))
    (reply,) = complete(captioner, ChatRequest("caption", ("Describe it.",), 2, RED))
    assert reply.samples[0].text == "kite kite"
