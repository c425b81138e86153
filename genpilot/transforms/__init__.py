"""The Beam transforms: `ReadShards(job, shards) | OptimizePrompts(job) | WriteResults(job)`."""

from genpilot.transforms.job import Job
from genpilot.transforms.stages import OptimizePrompts, ReadShards, WriteResults

__all__ = ["Job", "OptimizePrompts", "ReadShards", "WriteResults"]
