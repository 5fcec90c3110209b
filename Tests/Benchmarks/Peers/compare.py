"""Times oprun beside its peers, or beside no runtime at all, interleaved."""

import argparse
import math
import os
import statistics
import subprocess
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from chart import Bar, draw

PEERS = {
    "foundation": "OperationQueue",
    "dispatch": "libdispatch",
    "tbb": "oneTBB",
    "taskflow": "Taskflow",
    "glib": "GLib",
    "libuv": "libuv",
    "tokio": "Tokio",
}
WORKLOADS = [
    "spawn",
    "serial",
    "async",
    "chain",
    "dag",
    "compound",
    "cancel",
    "loop",
    "roundtrip",
    "memory",
]
# These do a smaller job: no handle to cancel, no operation for a child, a caller that spins.
UNLIKE = {"memory:item", "memory:function", "compound:blocks", "roundtrip:spin"}
WORKERS = 2  # BENCH_WORKERS


class Variant(NamedTuple):
    """One program's way to do a workload, such as "spawn:group"."""

    program: Path
    name: str

    @property
    def workload(self) -> str:
        return self.name.partition(":")[0]

    def size(self, n: int) -> int:
        """Slow variants run fewer operations. Foundation's chain is quadratic."""
        foundation = self.program.stem == "foundation"
        if self.workload == "roundtrip" or (foundation and self.workload == "chain"):
            return min(n, 2000)
        return min(n, 20000) if foundation else n

    def run(self, n: int) -> float:
        command = [str(self.program), self.name, str(self.size(n))]
        try:
            return float(subprocess.check_output(command, timeout=600))
        except subprocess.SubprocessError as crash:
            # Foundation sometimes crashes or hangs when addDependency meets a dependency's end.
            if self.program.stem != "foundation":
                raise
            print(crash, file=sys.stderr)
            return math.inf


def variants(programs: Iterable[Path], workload: str) -> list[Variant]:
    listed = (
        Variant(program, name)
        for program in programs
        for name in subprocess.check_output([program, "list"], text=True).split()
    )
    return [variant for variant in listed if variant.workload == workload]


def medians(contenders: list[Variant], n: int, rounds: int) -> dict[Variant, float]:
    """A peer that is four times behind the leading peer after two rounds is not run again."""
    samples: dict[Variant, list[float]] = {variant: [] for variant in contenders}
    for done in range(rounds):
        best = {v: min(s) for v, s in samples.items() if done >= 2 and v.program.stem in PEERS}
        for variant, values in samples.items():
            if variant not in best or best[variant] < 4 * min(best.values()):
                values.append(variant.run(n))
    return {variant: statistics.median(values) for variant, values in samples.items()}


def best_of_each(figures: dict[Variant, float]) -> dict[str, float]:
    slowest_first = sorted(figures.items(), key=lambda item: -item[1])
    return {variant.program.stem: figure for variant, figure in slowest_first}


def print_row(label: str, cells: Iterable[str]) -> None:
    print(f"{label:18}", *(f"{cell:>10}" for cell in cells), flush=True)


def compare_peers(args: argparse.Namespace) -> None:
    names = [name for name in ("oprun", *PEERS) if (args.programs / name).exists()]
    programs = [build for name in names for build in sorted(args.programs.glob(f"{name}*"))]
    print_row("ns/op (memory: B)", [*names, "lead"])
    bars = []
    for workload in args.workloads:
        listed = variants(programs, workload)
        alike = [variant for variant in listed if variant.name not in UNLIKE]
        best = best_of_each(medians(alike, args.n, args.rounds))
        rival = min(best.keys() & PEERS.keys(), key=best.__getitem__)
        bars.append(Bar(workload, best[rival] / best["oprun"], PEERS[rival]))
        cells = [f"{best[name]:.0f}" if name in best else "-" for name in names]
        print_row(workload, [*cells, f"{bars[-1].lead:.2f}x"])
    if timed := [bar.lead for bar in bars if bar.workload != "memory"]:
        mean = statistics.geometric_mean(timed)
        print(f"geometric mean of the {len(timed)} timed leads: {mean:.2f}x")
    if args.chart:
        title = f"oprun's lead over the best peer, at {args.n:,} operations"
        args.chart.write_text(draw(title, bars))


def compare_floors(args: argparse.Namespace) -> None:
    print_row("ns/op (memory: B)", ["floor", "oprun", "the rest"])
    for workload in args.workloads:
        listed = variants([args.programs / "oprun", args.programs / "floor"], workload)
        figures = medians(listed, args.n, args.rounds)
        ours = figures.pop(listed[0])
        for variant, floor in figures.items():
            print_row(variant.name, (f"{figure:.1f}" for figure in (floor, ours, ours - floor)))


def positive(text: str) -> int:
    if int(text) < 1:
        raise ValueError(text)
    return int(text)


def main() -> None:
    parser = argparse.ArgumentParser(prog="measure peers|floors", description=__doc__)
    parser.add_argument("--programs", type=Path, required=True, help=argparse.SUPPRESS)
    parser.add_argument("--floors", action="store_true", help=argparse.SUPPRESS)
    parser.add_argument("workloads", nargs="*", default=WORKLOADS, help=" ".join(WORKLOADS))
    parser.add_argument("-n", type=positive, default=200000, help="operations in a run")
    parser.add_argument("-r", "--rounds", type=positive, default=5)
    parser.add_argument("--chart", type=Path, help="draw the leads to this SVG file")
    args = parser.parse_intermixed_args()
    if unknown := set(args.workloads) - set(WORKLOADS):
        parser.error(f"no such workload: {', '.join(sorted(unknown))}")

    # Some runtimes size their own pools, so all get as many CPUs as the others get workers.
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:WORKERS])
    (compare_floors if args.floors else compare_peers)(args)


if __name__ == "__main__":
    main()
