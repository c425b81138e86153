"""ComfyUI's protocol, as its server.py and execution.py have it."""

import json
from io import BytesIO
from urllib.parse import parse_qs, urlsplit

import pytest
from PIL.PngImagePlugin import PngInfo

import genpilot
from benchmarks.scripted import Script, paint, painted
from benchmarks.server import Server
from genpilot import JobError, PromptError, UsageError, load_settings
from genpilot.models import comfy, endpoint
from genpilot.models.workflow import Workflow
from genpilot.records import Frame
from tests.models.support import drawn
from tests.support import FAULTY, catalog


def node(kind, **inputs):
    return {"class_type": kind, "inputs": inputs}


STOCK = {
    "3": node("KSampler", seed=5, positive=["6", 0], negative=["7", 0], steps=20),
    "6": node("CLIPTextEncode", text="a bottle", clip=["4", 1]),
    "7": node("CLIPTextEncode", text="blurry", clip=["4", 1]),
    "8": node("VAEDecode", samples=["3", 0]),
    "9": node("SaveImage", filename_prefix="mine", images=["8", 0]),
}


class FakeComfy(Server):
    def __init__(self):
        super().__init__(Script())
        self.stuck = False
        self.url, self.jobs, self.forgets = self.url.removesuffix("/v1"), [], 0

    def answer(self, path, body):
        if any(row["class_type"] == "Unheard" for row in body["prompt"].values()):
            error = {"type": "invalid_prompt", "message": "node Unheard does not exist."}
            return 400, {"error": error, "node_errors": {}}
        self.jobs.append(body["prompt"])
        return 200, {"prompt_id": str(len(self.jobs) - 1), "number": 0, "node_errors": {}}

    def fetch(self, path):
        if path == "/queue":
            return 200, {"queue_running": [[0, "0"]] * self.stuck, "queue_pending": []}
        if path.startswith("/view"):
            job = self.jobs[int(parse_qs(urlsplit(path).query)["filename"][0])]
            (notes := PngInfo()).add_text("prompt", json.dumps(job))
            image = paint(job["6"]["inputs"]["text"], job["3"]["inputs"]["seed"]).open()
            image.save(file := BytesIO(), "PNG", pnginfo=notes)
            return 200, file.getvalue()
        if int(ticket := path.removeprefix("/history/")) < self.forgets:
            return 200, {}
        outputs = {"9": {"images": [{"filename": ticket, "subfolder": "", "type": "temp"}]}}
        last = ["execution_success", {}]
        if "cursed" in self.jobs[int(ticket)]["6"]["inputs"]["text"]:
            outputs, last = (
                {},
                ["execution_error", {"node_type": "KSampler", "exception_message": "no"}],
            )
        return 200, {ticket: {"outputs": outputs, "status": {"messages": [last]}}}


@pytest.fixture
def comfyui(monkeypatch):
    monkeypatch.setattr(comfy, "POLL_SECONDS", 0.001)
    monkeypatch.setattr(endpoint, "FIRST_PAUSE", 0.001)
    with FakeComfy().running() as running:
        yield running


def test_a_catalog_is_searched_and_evaluated_through_a_workflow(tmp_path, server, comfyui):
    (file := tmp_path / "flow.json").write_text(json.dumps(STOCK), "utf-8-sig")
    values = {"generator.workflow": str(file), "generator.base_url": comfyui.url}
    chosen = load_settings(values=values | {"agent.base_url": server.url})
    assert genpilot.run(catalog(tmp_path, [FAULTY]), tmp_path / "out", chosen).rows == {
        "improved": 1
    }
    assert {(job["7"]["inputs"]["text"], job["9"]["class_type"]) for job in comfyui.jobs} == {
        ("blurry", "PreviewImage")
    }
    with pytest.raises(UsageError, match="never chooses code"):
        genpilot.evaluate(tmp_path / "out")
    sent = len(comfyui.jobs)
    genpilot.evaluate(tmp_path / "out", values=values)
    assert len(comfyui.jobs) >= sent + 8


def test_each_failure_has_its_owner(comfyui):
    comfyui.forgets = 1
    lost, cursed = drawn(comfyui.url, ('a "kite"', 1), ("cursed", 2), presets=[], workflow=STOCK)
    assert painted(lost) == ('a "kite"', 1)
    assert (type(cursed), "KSampler: no" in str(cursed)) == (PromptError, True)
    (fault,) = drawn(
        comfyui.url, ("a kite", 1), presets=[], workflow=STOCK | {"1": node("Unheard")}
    )
    assert isinstance(fault, JobError) and "Unheard does not exist" in str(fault)


def test_a_workflow_that_never_works_or_never_ends_stops_the_job(comfyui):
    comfyui.forgets, comfyui.stuck = 1, True
    (stuck,) = drawn(comfyui.url, ("a", 1), presets=[], workflow=STOCK, timeout=0.5, max_outage=0)
    cursed = STOCK | {"6": node("CLIPTextEncode", text="cursed %prompt%")}
    (broken,) = drawn(comfyui.url, ("a kite", 1), presets=[], workflow=cursed)
    assert (type(stuck), type(broken), len(comfyui.jobs)) == (JobError, JobError, 3)


def test_a_key_in_the_workflow_is_not_kept_with_the_image(comfyui):
    keyed = STOCK | {"1": node("Paid", api_key="a-key-of-some-length")}
    (picture,) = drawn(comfyui.url, ("a kite", 1), presets=[], workflow=keyed)
    assert (painted(picture), b"a-key" in picture.png) == (("a kite", 1), False)


def test_the_prompt_is_found_behind_guidance_and_control_nodes():
    flux = STOCK | {
        "3": node("BasicGuider", conditioning=["10", 0]),
        "10": node("FluxGuidance", conditioning=["11", 0]),
        "11": node("ControlNetApplyAdvanced", positive=["6", 0], negative=["7", 0]),
        "6": node("CLIPTextEncodeFlux", clip_l="a", t5xxl="a bottle"),
        "12": node("RandomNoise", noise_seed=["13", 0]),
    }
    filled = Workflow(flux).filled("a kite", 4)
    assert filled["6"]["inputs"] == {"clip_l": "a kite", "t5xxl": "a kite"}
    assert (filled["12"]["inputs"]["noise_seed"], filled["7"]) == (4, STOCK["7"])


def test_a_mark_says_where_the_prompt_goes():
    marked = Workflow(STOCK | {"6": node("CLIPTextEncode", text="ohwx, %prompt%")})
    assert marked.filled("50%prompt% off", 4)["6"]["inputs"]["text"] == "ohwx, 50%prompt% off"


@pytest.mark.parametrize(
    ("nodes", "cause"),
    [
        ({"nodes": [], "links": [], "version": 0.4}, r"Export \(API\)"),
        (STOCK | {"3": node("KSampler", positive=["6", 0])}, "no input called seed"),
        (STOCK | {"5": node("KSampler", positive=["7", 0])}, "no single positive prompt"),
        (STOCK | {"5": STOCK["9"]}, "2 SaveImage nodes"),
    ],
)
def test_an_unclear_workflow_is_refused(nodes, cause):
    with pytest.raises(UsageError, match=cause):
        Workflow(nodes)


def test_a_rows_settings_reach_the_negative_prompt_and_the_empty_latent():
    frame = Frame(negative_prompt="text", aspect_ratio="2:1")
    latent = {"5": node("EmptyLatentImage", width=512, height=512)}
    filled = Workflow(STOCK | latent).filled("a kite", 1, frame)
    assert [filled[n]["inputs"]["text"] for n in "67"] == ["a kite", "text"]
    assert filled["5"]["inputs"] == {"width": 704, "height": 352}
    zeroed = {"7": node("ConditioningZeroOut", conditioning=["6", 0])}
    for nodes, setting in ((STOCK, "aspect_ratio"), (STOCK | latent | zeroed, "negative_prompt")):
        with pytest.raises(PromptError, match=f"columns.{setting}=null"):
            Workflow(nodes).filled("a kite", 1, frame)
