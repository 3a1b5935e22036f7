"""Asks SLURM about its nodes and its queue, and submits jobs through run.sbatch."""

from __future__ import annotations

import os
import re
import shlex
from pathlib import Path
from typing import NamedTuple

from tool import JOBS, Failure, capture

SCRIPT = JOBS / "run.sbatch"
MIB = 1 << 20


class Node(NamedTuple):
    memory: int
    ranks: int


def _ask(*command: str) -> list[str]:
    """Without the user's own default filters and formats for these commands."""
    plain = {name: value for name, value in os.environ.items()
             if not name.startswith(("SQUEUE_", "SINFO_"))}
    return capture([*command, "--noheader", "--all"], plain).splitlines()


def _site_options() -> list[str]:
    lines = re.findall(r"^#SBATCH\s(.*)", SCRIPT.read_text(), re.MULTILINE)
    return [word for line in lines for word in shlex.split(line, comments=True)]


def _partition_in(options: list[str]) -> str | None:
    chosen = None
    for word, following in zip(options, [*options[1:], ""]):
        if found := re.fullmatch(r"(?:--partition=?|-p)(.*)", word):
            chosen = found[1] or following
    return chosen


def smallest_node(options: list[str]) -> Node:
    """Of the partition that sbatch would use with these options; a rank for each core."""
    wanted = (_partition_in(options) or os.environ.get("SBATCH_PARTITION")
              or _partition_in(_site_options()))
    nodes = []
    for line in _ask("sinfo", "--exact", "--format=%P %m %c %Z"):
        partition, *numbers = line.split()
        if partition.rstrip("*") in wanted.split(",") if wanted else partition.endswith("*"):
            memory, cpus, threads = (int(number.rstrip("+")) for number in numbers)
            nodes.append(Node(memory * MIB, max(cpus // threads, 1)))
    if not nodes:
        raise Failure(f"sinfo lists no nodes in {wanted or 'a default partition'}; name a "
                      "partition after --, or give --node-memory and --ranks-per-node")
    return Node(min(node.memory for node in nodes), min(node.ranks for node in nodes))


def queued_jobs() -> set[tuple[str, str]]:
    """The id and the name of each of this user's jobs that waits or runs."""
    lines = _ask("squeue", f"--user={os.getuid()}", "--format=%i %j")
    return {(job, name) for job, _, name in (line.partition(" ") for line in lines)}


def sets_memory(options: list[str]) -> bool:
    """sbatch refuses --mem beside --mem-per-cpu."""
    return (any(name.startswith("SBATCH_MEM_PER") for name in os.environ) or
            any(re.match(r"--mem(=|-per|$)", word) for word in options + _site_options()))


def _literal(path: Path) -> str:
    """SLURM expands % in the name of a log, unless it holds a backslash, which then escapes."""
    text = str(path)
    return text.replace("\\", "\\\\") if "\\" in text else text.replace("%", "%%")


def submit(name: str, log: Path, options: list[str], arguments: list[str]) -> str:
    """Returns the job's id."""
    answer = capture(["sbatch", *options, "--parsable", f"--job-name={name}",
                      f"--output={_literal(log)}", str(SCRIPT), *arguments])
    job = re.search(r"^(\d+)(;.*)?$", answer, re.MULTILINE)
    if not job:
        raise Failure("sbatch gave no job id; check the options after --")
    return job[1]
