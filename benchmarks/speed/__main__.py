"""Time and memory of every feature: python -m benchmarks.speed --help."""

import argparse
import re
import tempfile
import time
import warnings
from collections.abc import Iterator
from pathlib import Path

from threadpoolctl import threadpool_limits

from benchmarks.markdown import markdown_row, markdown_table
from benchmarks.speed import commands, rivals
from benchmarks.speed.features import FEATURES, Feature

_PARTS = ("features", "peers", "first", "stopping")


def measured(name: str, feature: Feature, folder: Path) -> list[str]:
    small = feature.table(feature.sizes[0])
    feature.call(small[:200].drop(columns="y"), small.y[:200])  # It loads the kernels.
    figures = []
    for table in small, feature.table(feature.sizes[1]):
        X, start = table.drop(columns="y"), time.process_time()
        feature.call(X, table.y)
        seconds = time.process_time() - start
        wall, peak = commands.with_memory(commands.command(feature.words, table, folder))
        figures.append((f"{seconds:.2g}", f"{wall:.1f}", f"{peak:.0f}"))
    sizes = "{:,}, {:,} ".format(*feature.sizes) + feature.unit
    return [name, sizes, *map(", ".join, zip(*figures, strict=True))]


def lines(part: str, only: str, folder: Path) -> Iterator[tuple[str, ...] | list[str]]:
    if part == "features":
        yield from (
            measured(*each, folder) for each in FEATURES.items() if re.search(only, each[0])
        )
    elif part == "peers":
        for group in (rivals.searches, rivals.selections, rivals.curves):
            yield from group()
    else:
        yield from (commands.first_runs if part == "first" else commands.stopping)(folder)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"of {', '.join(_PARTS)}; by default all")
    parser.add_argument("--only", default="", help="a pattern for the features' names")
    options = parser.parse_args()
    if unknown := set(options.parts) - set(_PARTS):
        parser.error(f"unknown part {min(unknown)}")
    own = ["feature", "sizes", "Python, CPU s", "command, s", "peak MB"]
    with (
        tempfile.TemporaryDirectory() as folder,
        threadpool_limits(1),
        warnings.catch_warnings(action="ignore"),
    ):
        for part in options.parts or _PARTS:
            header = own if part == "features" else ["run", "measured", "comparison"]
            print("\n" + markdown_table(header, []).strip(), flush=True)
            for line in lines(part, options.only, Path(folder)):
                print(markdown_row(line), flush=True)


if __name__ == "__main__":
    main()
