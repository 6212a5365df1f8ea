"""Timing commands, and checking that their outputs agree."""

import os
import re
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from data import FOLDER

PEERS = "python3 scripts/bench/peers.py"


@dataclass(frozen=True)
class Run:
    seconds: float
    peak_mib: float
    log: str


def timed(command: str, result: Path | None = None) -> Run:
    """Runs a shell command with its output in a new file. A peer's own figure counts, which leaves its start-up out.

    `result` is a file that the command writes by name. It is removed first.
    """
    if result:
        result.unlink(missing_ok=True)
    with tempfile.TemporaryFile("w+") as log, tempfile.TemporaryFile(dir=FOLDER) as output:
        start = time.perf_counter()
        child = subprocess.Popen(["bash", "-o", "pipefail", "-c", command], stdout=output, stderr=log)
        _, status, usage = os.wait4(child.pid, 0)
        seconds = time.perf_counter() - start
        log.seek(0)
        said = log.read()
        if status:
            raise SystemExit(f"{command} failed:\n{said[-3000:]}")
        own = re.search(r"^seconds: (.*)", said, re.MULTILINE)
        return Run(float(own[1]) if own else seconds, usage.ru_maxrss / 1024, said)


def median(runs: list[Run]) -> Run:
    return sorted(runs, key=lambda run: run.seconds)[len(runs) // 2]


def race(commands: dict[str, str], repeats: int) -> dict[str, Run]:
    """The commands take turns, so that a slow spell of the machine hits them all."""
    rounds = [{name: timed(command) for name, command in commands.items()} for _ in range(repeats)]
    return {name: median([runs[name] for runs in rounds]) for name in commands}


def output_of(command: str) -> str:
    return subprocess.run(["bash", "-o", "pipefail", "-c", command], capture_output=True, text=True, check=True).stdout


def digest(command: str) -> str:
    return output_of(f"{command} | {PEERS} digest")


def check(name: str, command: str, expected: str) -> None:
    if (found := digest(command)) != expected:
        raise SystemExit(f"{name} gives other rows than DuckDB: {found} against {expected}")


def heading(title: str, *columns: str) -> None:
    print(f"\n{title}\n")
    row(*columns)
    row(*("---" for _ in columns))


def row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)
