"""The DeepD2V paper's experiments. Each finished run is kept in --out, so the same command goes on where it stopped.

After a change to the code, give a new --out. These models are thrown away, so they may see chr21.
"""

import argparse
import multiprocessing
import os
import sys
from concurrent.futures import ProcessPoolExecutor, as_completed
from pathlib import Path

from benchmarks.deepd2v_paper.folds import Source
from benchmarks.deepd2v_paper.plan import EXPERIMENTS, METHODS
from benchmarks.deepd2v_paper.report import write_report
from benchmarks.deepd2v_paper.runs import Run, perform
from tfscan.core.errors import TfscanError
from tfscan.engines.hardware import choose_hardware

# Or glibc hands each batch's large arrays back to the system, and the long LSTMs take twice as long.
KEEP_MEMORY = {"MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": str(1 << 33)}


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser("python -m benchmarks.deepd2v_paper", description=__doc__)
    parser.add_argument("genome", type=Path, help="hg19, unless --set gives peaks of another")
    parser.add_argument("--out", type=Path, default=Path("tfscan-out/deepd2v-paper"), help="default: %(default)s")
    parser.add_argument("--only", action="append", choices=EXPERIMENTS, help="this experiment; repeatable")
    parser.add_argument(
        "--set",
        action="append",
        help="in place of the usual sets: a factor in TFSCAN_DATA, authors-BATF, authors-BCL3 or a file of peaks; "
        "repeatable",
    )
    parser.add_argument("--method", action="append", help="only this row of the tables, such as DanQ; repeatable")
    parser.add_argument("--top-peaks", type=int, default=8000, help="of each set (default: %(default)s)")
    parser.add_argument("--workers", type=int, default=choose_hardware("cpu").threads, help="runs at once, 3 GB each")
    options = parser.parse_args()
    if unknown := set(options.method or ()) - METHODS.keys():
        parser.error(f"there is no method {unknown.pop()!r}. There are: {'; '.join(METHODS)}")
    offered = {method for name in options.only or EXPERIMENTS for method in EXPERIMENTS[name].methods}
    if elsewhere := set(options.method or ()) - offered:
        parser.error(f"{elsewhere.pop()!r} is not part of {' or '.join(options.only)}")
    for own_set in options.set or ():
        if absent := [path for path in Source(options.genome, own_set, 0).files if not path.is_file()]:
            parser.error(f"--set {own_set!r} is not a file, nor a factor in {absent[0].parent}")
    if options.top_peaks < 100 or options.workers < 1:
        parser.error("--top-peaks must be 100 or more, and --workers 1 or more")
    return options


def main() -> None:
    options = parse_options()
    tables = {
        name: [
            Run(Source(options.genome, own_set, options.top_peaks), method, fold, options.out)
            for own_set in dict.fromkeys(options.set or EXPERIMENTS[name].sets)
            for method in EXPERIMENTS[name].methods
            if method in (options.method or METHODS)
            for fold in range(METHODS[method].folds)
        ]
        for name in options.only or EXPERIMENTS
    }
    runs = list(dict.fromkeys(run for own in tables.values() for run in own))
    sources = list(dict.fromkeys(run.source for run in runs))
    # By set, since a worker keeps only its last sets in memory.
    missing = sorted((run for run in runs if not run.path.exists()), key=lambda run: sources.index(run.source))
    print(f"{len(runs) - len(missing)} of {len(runs)} runs are done.", file=sys.stderr)
    os.environ.update(KEEP_MEMORY)
    pool = ProcessPoolExecutor(options.workers, multiprocessing.get_context("spawn"))
    try:
        for future in as_completed([pool.submit(perform, run) for run in missing]):
            print(future.result().describe(), file=sys.stderr)
    finally:
        for worker in multiprocessing.active_children():  # or a fault would wait for the runs under way
            worker.terminate()
        pool.shutdown(cancel_futures=True)
    selection = "-selection" if options.set or options.method else ""  # the full tables stay
    for name, own in tables.items():
        if own:
            print(write_report(name, own, options.out / f"{name}{selection}"))


if __name__ == "__main__":
    try:
        main()
    except (TfscanError, OSError) as error:
        sys.exit(f"Error: {error}")
    except KeyboardInterrupt:
        sys.exit(130)
