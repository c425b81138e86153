import os
import shutil
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

import genpilot
from genpilot import UsageError, load_settings
from genpilot.models import preflight
from genpilot.models.memory import Machine
from tests.support import ROOT, cli


def test_without_a_gpu_the_defaults_say_so_and_list_the_presets(monkeypatch):
    monkeypatch.setattr(preflight, "this_machine", lambda: Machine(()))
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


def test_an_error_tells_what_the_preset_knows(monkeypatch):
    def missing(*arguments, **options):
        raise OSError

    monkeypatch.setattr(preflight, "hf_hub_download", missing)
    with pytest.raises(UsageError, match="is withdrawn"):
        preflight.find_revisions(load_settings(["sd21"]).models())


def test_models_that_do_not_fit_are_refused_before_any_download(tmp_path, monkeypatch):
    monkeypatch.setattr(preflight, "this_machine", lambda: Machine((22.0,)))
    monkeypatch.setattr(preflight, "hf_hub_download", None)
    chosen = load_settings(values={"agent.server_command": [sys.executable]})
    with pytest.raises(UsageError, match="--config qwen3-vl-8b-fp8"):
        genpilot.run("builtin:demo/catalog.csv", tmp_path / "out", chosen)
    assert not (tmp_path / "out").exists()


def test_an_old_driver_is_refused_before_the_install(tmp_path):
    for name in ("run_local.sh", "pyproject.toml", "constraints.txt", "scripts/environment.sh"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        shutil.copy(ROOT / name, tmp_path / name)
    (tmp_path / "nvidia-smi").write_text("#!/bin/sh\necho 550.54.15")
    (tmp_path / "nvidia-smi").chmod(0o755)
    here = os.environ | {"PATH": f"{tmp_path}:{os.environ['PATH']}", "PYTHON": "false"}
    done = subprocess.run(
        [tmp_path / "run_local.sh", "a.csv"], env=here, capture_output=True, text=True
    )
    assert (done.returncode, "580 or later, and this is 550.54.15" in done.stderr) == (2, True)
