"""The worker's own vLLM server, on loopback."""

import asyncio
import contextlib
import json
import logging
import os
import secrets
import signal
import socket
import subprocess
import sys
import tempfile
import time
from http.client import HTTPConnection, HTTPException
from pathlib import Path

from genpilot.configs.settings import AgentSettings, locate
from genpilot.models.memory import Berth
from genpilot.ports import JobError
from genpilot.redaction import hide

HOST = "127.0.0.1"
# A server that dies this often within the window is not going to recover.
MAX_LAUNCHES, WINDOW_SECONDS = 4, 3_600
SETTLE_SECONDS = 10

log = logging.getLogger(__name__)


def search_path() -> str:
    """PATH, led by this environment's own commands."""
    return os.pathsep.join([str(Path(sys.executable).parent), *os.get_exec_path()])


class VllmServer:
    def __init__(self, settings: AgentSettings, berth: Berth) -> None:
        with socket.create_server((HOST, 0)) as probe:
            self._port: int = probe.getsockname()[1]
        self.url = f"http://{HOST}:{self._port}/v1"
        self.key = secrets.token_hex(16)  # Other users of this machine can reach loopback too.
        self._settings, (self._gpus, self._share) = settings, berth
        self._process: subprocess.Popen[bytes] | None = None
        self._log = tempfile.TemporaryFile("a+b")  # noqa: SIM115
        self._launches: list[float] = []
        self._lock = asyncio.Lock()
        self._failure: JobError | None = None

    async def ready(self) -> int:
        """Start the server if it is not running. Returns how many times it has been started."""
        async with self._lock:
            if self._failure:
                raise self._failure
            if not self._process or self._process.poll() is not None:
                try:
                    await self._launch()
                except BaseException:
                    self._kill()
                    raise
            return len(self._launches)

    async def settle(self) -> None:
        """Wait until the server answers or has ended. A dying one drops its connections first."""
        process, deadline = self._process, time.monotonic() + SETTLE_SECONDS
        while process and process.poll() is None and time.monotonic() < deadline:
            if await asyncio.to_thread(self._healthy):
                return
            await asyncio.sleep(0.05)

    async def aclose(self) -> None:
        self._kill()
        self._log.close()

    def log(self) -> str:
        """The end of the server's output, to follow an error message."""
        self._log.seek(max(0, self._log.seek(0, os.SEEK_END) - 6_000))
        keys = [self.key, *self._settings.secrets]  # It logs its arguments.
        tail = hide(self._log.read().decode(errors="replace"), keys)
        return f" Its log ends:\n{tail}"

    def command(self) -> list[str]:
        settings = self._settings
        # Left alone, vLLM keeps room for the model's longest context, and its largest videos.
        image = {"count": 1, "width": settings.image_size, "height": settings.image_size}
        options = {
            "--max-model-len": "auto",
            "--limit-mm-per-prompt": json.dumps({"image": image, "video": 0}),
            "--max-num-seqs": settings.max_requests,
            "--served-model-name": settings.model,
            "--host": HOST,
            "--port": self._port,
            "--dtype": settings.dtype,
            "--revision": settings.revision,
            "--mm-processor-kwargs": settings.processor and json.dumps(settings.processor),
            "--gpu-memory-utilization": self._share,
            "--tensor-parallel-size": len(self._gpus),
        }
        return [
            *settings.server_command,
            locate(settings.model),
            *(str(part) for option in options.items() if option[1] for part in option),
            "--enable-prefix-caching",
            "--enable-prompt-tokens-details",
            *settings.server_args,
        ]

    def environment(self) -> dict[str, str]:
        environment = os.environ | {
            "PATH": search_path(),
            "VLLM_API_KEY": self.key,
            "VLLM_HOST_IP": HOST,
            "VLLM_NO_USAGE_STATS": "1",
            "DO_NOT_TRACK": "1",
        }
        if self._gpus:
            visible = os.environ.get("CUDA_VISIBLE_DEVICES")
            names = (visible.split(",")[gpu] if visible else str(gpu) for gpu in self._gpus)
            environment["CUDA_VISIBLE_DEVICES"] = ",".join(names)
        return environment

    async def _launch(self) -> None:
        started = time.monotonic()
        if sum(started - launch < WINDOW_SECONDS for launch in self._launches) >= MAX_LAUNCHES:
            raise self._fail("keeps dying")
        if self._launches:
            log.warning("The vLLM server died, and is being started again.")
        self._kill()
        self._launches.append(started)
        self._process = subprocess.Popen(  # noqa: ASYNC220
            [sys.executable, "-I", str(Path(__file__).with_name("tether.py")), *self.command()],
            stdin=subprocess.PIPE,
            stdout=self._log,
            stderr=subprocess.STDOUT,
            env=self.environment(),
            start_new_session=True,
        )
        while not await asyncio.to_thread(self._healthy):
            if self._process.poll() is not None:
                raise self._fail("did not start")
            if time.monotonic() - started > self._settings.server_timeout:
                raise self._fail("was not ready within agent.server_timeout")
            await asyncio.sleep(0.25)

    def _healthy(self) -> bool:
        with contextlib.closing(HTTPConnection(HOST, self._port, timeout=5)) as connection:
            try:
                connection.request("GET", "/health")
                return connection.getresponse().status == 200
            except (OSError, HTTPException):
                return False

    def _fail(self, what: str) -> JobError:
        self._failure = JobError(f"The vLLM server for {self._settings.model} {what}.{self.log()}")
        return self._failure

    def _kill(self) -> None:
        if process := self._process:
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL)
            process.communicate()
            self._process = None
