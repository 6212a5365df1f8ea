"""Timing commands, and checking that their outputs agree."""

import os
import subprocess
import tempfile
import time
from dataclasses import dataclass

PEERS = "python3 scripts/bench/peers.py"


@dataclass(frozen=True)
class Run:
    seconds: float
    peak_mib: float
    log: str


def timed(command: str) -> Run:
    """Runs a shell command with its output discarded."""
    with tempfile.TemporaryFile("w+") as log:
        start = time.perf_counter()
        child = subprocess.Popen(["bash", "-o", "pipefail", "-c", command], stdout=subprocess.DEVNULL, stderr=log)
        _, status, usage = os.wait4(child.pid, 0)
        seconds = time.perf_counter() - start
        log.seek(0)
        if status:
            raise SystemExit(f"{command} failed:\n{log.read()[-3000:]}")
        return Run(seconds, usage.ru_maxrss / 1024, log.read())


def median(runs: list[Run]) -> Run:
    return sorted(runs, key=lambda run: run.seconds)[len(runs) // 2]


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
