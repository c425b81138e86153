"""Each command's CPU time and peak memory, on one size and on ten times that.

    python -m benchmarks.commands [jobs] [folders]

The jobs run against the scripted server, whose own time is left out. The other commands read a
folder of copied shards.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import httpx2

from benchmarks.scale import write_catalog, write_report
from benchmarks.scripted import STAND_INS
from benchmarks.throughput import scripted_server


def timed(name: str, size: int, *arguments: object) -> None:
    command = [sys.executable, "-m", "genpilot", *map(str, arguments)]
    with tempfile.TemporaryFile() as said:
        process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=said, text=True)
        if name == "review":
            httpx2.get(process.stdout.readline().strip(), timeout=600).raise_for_status()
            process.terminate()
        process.stdout.read()
        _, status, used = os.wait4(process.pid, 0)
        said.seek(0)
        assert not status, said.read().decode()
    peak = used.ru_maxrss * (1 if sys.platform == "darwin" else 1_024)
    figures = {
        "cpu_seconds": round(used.ru_utime + used.ru_stime, 1),
        "peak_gb": round(peak / 1e9, 2),
    }
    print(json.dumps({"command": name, "prompts": size} | figures), flush=True)


def jobs(folder: Path, scale: int) -> None:
    with scripted_server(delay=0, questions=1) as url:
        values = STAND_INS | {"agent.base_url": url, "generator.base_url": url}
        flags = [f"--set={key}={value}" for key, value in values.items()]
        catalog, out, root = folder / "prompts.parquet", folder / "out", folder / "root"
        write_catalog(folder, size := 100 * scale)
        timed("run", size, "run", catalog, "--output", out, *flags)
        timed("evaluate", size, "evaluate", out)
        timed("compare", size, "compare", out, out)
        timed("export dpg", size, "export", out, "--format=dpg", "--to", folder / "dpg")
        for name, date in (("nightly, first", "2027-01-01"), ("nightly, later", "2027-01-02")):
            timed(name, size, "nightly", catalog, "--output", root, "--date", date, *flags)
        write_catalog(folder, size := 10_000 * scale)
        timed("rewrite", size, "rewrite", catalog, "--output", folder / "text", *flags)


def folders(folder: Path, scale: int) -> None:
    write_report(folder, size := 10_000 * scale)
    timed("preview", size, "preview", folder / "prompts.parquet")
    for name in ("status", "report", "review"):
        timed(name, size, name, folder / "out")
    for kind in ("csv", "jsonl", "xlsx", "sft", "dpo", "prompts"):
        timed(
            f"export {kind}",
            size,
            "export",
            folder / "out",
            "--format",
            kind,
            "--to",
            folder / kind,
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Time every command at two sizes.")
    parser.add_argument("cases", nargs="*", default=["jobs", "folders"], help="jobs | folders")
    for case in parser.parse_args().cases:
        for scale in (1, 10):
            with tempfile.TemporaryDirectory() as scratch:
                {"jobs": jobs, "folders": folders}[case](Path(scratch), scale)
