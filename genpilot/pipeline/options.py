"""Beam's options, with safe defaults and no tolerance for a misspelt flag."""

import argparse
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from apache_beam.options.pipeline_options import PipelineOptions

from genpilot.configs.load import suggest
from genpilot.configs.settings import Settings
from genpilot.pipeline import dataflow
from genpilot.pipeline.planning import Fleet
from genpilot.ports import UsageError
from genpilot.transforms.job import Job

# DirectRunner would download a binary, and its other modes listen on every interface.
LOCAL_RUNNER = "FnApiRunner"
OWN_FLAGS = (
    "--output",
    "--config",
    "--set",
    "--limit",
    "--sample",
    "--from",
    "--dry-run",
    "--prompt-column",
    "--encoding",
    "--detach",
)


def beam_options(flags: Sequence[str], output: str, settings: Settings) -> PipelineOptions:
    given = parse_flags(flags)
    if (given.get("runner") or "").casefold() in ("dataflowrunner", "dataflow"):
        return PipelineOptions([], **dataflow.with_defaults(given, output, settings))
    if given.get("runner") in (None, "DirectRunner"):
        given["runner"] = LOCAL_RUNNER
    return PipelineOptions([], **given)


def parse_flags(flags: Sequence[str]) -> dict[str, Any]:
    """The options that the flags set. Beam itself only warns of a flag that it does not know."""
    parser = argparse.ArgumentParser(allow_abbrev=False, exit_on_error=False, add_help=False)
    parser.add_value_provider_argument = parser.add_argument  # type: ignore[attr-defined]
    for group in {group.__name__: group for group in PipelineOptions.__subclasses__()}.values():
        group._add_argparse_args(parser)
    try:
        given, unknown = parser.parse_known_args(flags)
    except argparse.ArgumentError as error:
        raise UsageError(f"Bad Beam option: {error}.") from None
    if unknown:
        flag = unknown[0].partition("=")[0]
        known = [*OWN_FLAGS, *parser._option_string_actions]
        what = "option" if flag.startswith("-") else "argument"
        raise UsageError(f"Unknown {what} {flag}.{suggest(flag, known)}")
    if given.dataflow_job_file or given.dry_run:
        raise UsageError("To build the graph without submitting a job, use --dry-run.")
    defaults = vars(parser.parse_args([]))
    return {name: value for name, value in vars(given).items() if value != defaults[name]}


def on_dataflow(options: PipelineOptions) -> bool:
    return bool(options.get_all_options()["runner"] == dataflow.RUNNER)


def fitted(options: PipelineOptions, job: Job, prompts: int) -> tuple[PipelineOptions, Job]:
    """For Dataflow: no more workers than prompts, and no worker takes more than its share."""
    chosen = options.get_all_options(drop_default=True)
    dataflow.check_memory(chosen, job.settings)
    workers = min(chosen["num_workers"], prompts)
    concurrency = min(job.settings.concurrency, -(-prompts // workers))
    settings = job.settings.model_copy(update={"concurrency": concurrency})
    return PipelineOptions([], **chosen | {"num_workers": workers}), replace(
        job, settings=settings, disposable_workers=True
    )


def fleet_of(options: PipelineOptions) -> Fleet:
    chosen = options.get_all_options()
    if on_dataflow(options):
        return Fleet(chosen["num_workers"], chosen["number_of_worker_harness_threads"], here=False)
    count = max(1, chosen["direct_num_workers"])
    return Fleet(count) if chosen["direct_running_mode"] == "multi_processing" else Fleet(1, count)
