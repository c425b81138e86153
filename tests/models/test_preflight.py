import os
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from genpilot import UsageError, load_settings
from genpilot.models import preflight
from tests.support import cli


def test_without_a_gpu_the_defaults_say_so_and_list_the_presets(monkeypatch):
    monkeypatch.setattr(preflight, "gpu_count", lambda: 0)
    with pytest.raises(UsageError, match=r"GPU is needed for Tongyi.*Qwen.*presets are: .*demo"):
        preflight.check_hardware(load_settings().models())


def test_a_folder_must_hold_a_model(tmp_path):
    models = load_settings(values={"generator.model": str(tmp_path)}).models()
    with pytest.raises(UsageError, match=r"not a folder with model_index\.json"):
        preflight.find_revisions(models)


def test_the_papers_agent_asks_for_its_endpoint():
    with pytest.raises(UsageError, match=r"agent\.base_url"):
        preflight.find_revisions({"agent": load_settings(["qwen2.5-vl-72b"]).agent})


@pytest.mark.parametrize(
    ("status", "code", "message"),
    [
        (401, "GatedRepo", "it is gated"),
        (404, "RepoNotFound", "no such model"),
        (403, "", "refused"),
    ],
)
def test_a_model_that_cannot_be_had_gives_one_message_before_any_work(
    tmp_path, status, code, message
):
    class Hub(BaseHTTPRequestHandler):
        def do_HEAD(self):
            self.send_response(status)
            self.send_header("X-Error-Code", code)
            self.end_headers()

        do_GET = do_HEAD

    with HTTPServer(("127.0.0.1", 0), Hub) as hub:
        threading.Thread(target=hub.serve_forever, daemon=True).start()
        local = {
            "HF_ENDPOINT": f"http://127.0.0.1:{hub.server_port}",
            "HF_HOME": str(tmp_path / "hub"),
        }
        flags = ["--config", "demo", "--config", "flux-schnell", "--output", tmp_path / "out"]
        done = cli("run", "builtin:demo/catalog.csv", *flags, env=os.environ | local)
        hub.shutdown()
    (line,) = done.stderr.splitlines()
    assert (done.returncode, message in line, "FLUX.1-schnell" in line) == (2, True, True)
    assert not (tmp_path / "out").exists()
