"""The command line in a process of its own, forked from one that has imported the slow libraries."""

import multiprocessing
import os
import runpy
import subprocess
import sys
import tempfile
from pathlib import Path

LIBRARIES = "aiohttp apache_beam duckdb pandas pyarrow.dataset pytest scipy.stats sklearn.cluster"
FORKS = multiprocessing.get_context("forkserver")
FORKS.set_forkserver_preload(LIBRARIES.split())


def _main(arguments, environment, paths):
    os.environ.clear()
    os.environ.update(environment)
    for number, path in enumerate(paths, 1):
        os.dup2(os.open(path, os.O_WRONLY | os.O_CREAT), number)
    sys.argv[1:] = arguments
    runpy.run_module("genpilot", run_name="__main__", alter_sys=True)


def forked(arguments, check=False):
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder, name) for name in ("stdout", "stderr")]
        process = FORKS.Process(target=_main, args=(arguments, dict(os.environ), paths))
        process.start()
        process.join()
        done = subprocess.CompletedProcess(arguments, process.exitcode, *map(Path.read_text, paths))
    assert not (check and done.returncode), done.stderr
    return done
