"""The time and memory of a whole process, under Linux, for the benchmarks."""

import multiprocessing
import os
import re
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

ROOT, BIN = Path(__file__).resolve().parents[1], Path(sys.executable).parent
CORES = len(os.sched_getaffinity(0))


@dataclass(frozen=True)
class Timed:
    seconds: float
    gigabytes: float
    """The peak of the largest process."""
    driver_gigabytes: tuple[float, float]
    """Under spark-submit, the peaks of the JVM and of the Python driver."""
    output: str


def driver_peaks(submit: int) -> tuple[float, float]:
    """The peak memory so far of a spark-submit process, and of the Python driver under it, in gigabytes."""

    def peak(process: Path) -> float:
        return int(re.findall(r"VmHWM:\s*(\d+)", (process / "status").read_text())[0]) / 1e6

    with suppress(OSError, IndexError):
        for children in Path(f"/proc/{submit}/task").glob("*/children"):
            for child in (Path("/proc", pid) for pid in children.read_text().split()):
                if "jobs/link.py" in (child / "cmdline").read_text():
                    return peak(Path(f"/proc/{submit}")), peak(child)
    return 0.0, 0.0


def timed(*command: object, **environment: str) -> Timed:
    """A process inherits its parent's peak memory, and a benchmark's may be large. So a fresh one is the parent."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as fresh:
        return fresh.submit(_timed, command, environment).result()


def _timed(command: tuple[object, ...], environment: dict[str, str]) -> Timed:
    start = time.perf_counter()
    with tempfile.TemporaryFile("w+") as log:
        variables = {**os.environ, "PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}", **environment}
        process = subprocess.Popen(list(map(str, command)), stdout=log, stderr=log, env=variables)
        peaks = [(0.0, 0.0)]
        while not (ended := os.wait4(process.pid, os.WNOHANG))[0]:
            time.sleep(0.01)
            if len(peaks) < time.perf_counter() - start:
                peaks.append(driver_peaks(process.pid))
        _, status, usage = ended
        seconds = time.perf_counter() - start
        log.seek(0)
        output = log.read()
    if status:
        sys.exit(f"{command[:2]} failed:\n{output[-3000:]}")
    return Timed(seconds, usage.ru_maxrss / 1e6, tuple(map(max, zip(*peaks, strict=True))), output)


def submit(job: str) -> list[object]:
    """The start of a command that runs one of jobs/ on this machine's cores."""
    return [BIN / "spark-submit", "--master", f"local[{CORES}]", ROOT / "jobs" / f"{job}.py"]
