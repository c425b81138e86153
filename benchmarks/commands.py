"""Each command's CPU time and peak memory, on one size and on ten times that.

    python -m benchmarks.commands [jobs] [folders]

The jobs run against the scripted server, whose own time is left out. The other commands read a
folder of copied shards.
"""

import argparse
import json
import tempfile
from pathlib import Path

from benchmarks.scale import write_catalog, write_report
from benchmarks.scripted import STAND_INS
from benchmarks.throughput import scripted_server
from benchmarks.timed import timed


def show(name: str, size: int, *arguments: object) -> None:
    print(json.dumps({"command": name, "prompts": size} | timed(*arguments)), flush=True)


def jobs(folder: Path, scale: int) -> None:
    with scripted_server(delay=0, questions=1) as url:
        values = STAND_INS | {"agent.base_url": url, "generator.base_url": url}
        flags = [f"--set={key}={value}" for key, value in values.items()]
        catalog, out, root = folder / "prompts.parquet", folder / "out", folder / "root"
        write_catalog(folder, size := 100 * scale)
        show("run", size, "run", catalog, "--output", out, *flags)
        show("evaluate", size, "evaluate", out)
        show("compare", size, "compare", out, out)
        show("export dpg", size, "export", out, "--format=dpg", "--to", folder / "dpg")
        for name, date in (("nightly, first", "2027-01-01"), ("nightly, later", "2027-01-02")):
            show(name, size, "nightly", catalog, "--output", root, "--date", date, *flags)
        write_catalog(folder, size := 10_000 * scale)
        show("rewrite", size, "rewrite", catalog, "--output", folder / "text", *flags)


def folders(folder: Path, scale: int) -> None:
    write_report(folder, size := 10_000 * scale)
    show("preview", size, "preview", folder / "prompts.parquet")
    for name in ("status", "report", "review"):
        show(name, size, name, folder / "out")
    for kind in ("csv", "jsonl", "xlsx", "sft", "dpo", "prompts"):
        flags = ["--format", kind, "--to", folder / kind]
        show(f"export {kind}", size, "export", folder / "out", *flags)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Time every command at two sizes.")
    parser.add_argument("cases", nargs="*", default=["jobs", "folders"], help="jobs | folders")
    for case in parser.parse_args().cases:
        for scale in (1, 10):
            with tempfile.TemporaryDirectory() as scratch:
                {"jobs": jobs, "folders": folders}[case](Path(scratch), scale)
