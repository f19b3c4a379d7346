#!/usr/bin/env python3
"""Time `tfscan train` with its default threads against one thread, on an idle machine and beside a busy process."""

import argparse
import os
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

from commands import data, in_turns, run_python


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--arch", default="kmer-cnn")
    parser.add_argument("--steps", type=int, default=1000)
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    os.environ.pop("OMP_WAIT_POLICY", None)
    with tempfile.TemporaryDirectory() as folder:
        inputs = ["--genome", data("yeast/sacCer3.fa.gz"), "--peaks", data("yeast/Reb1.bed"), "--tf=Reb1"]
        settings = ["--arch", options.arch, "--steps", options.steps, "--device=cpu", "--force"]
        train = partial(run_python, "-m", "tfscan", "train", *inputs, *settings, "--out", Path(folder, "model"))
        for state, loop in {"idle": "pass", "beside a busy process": "while True: pass"}.items():
            other = subprocess.Popen([sys.executable, "-c", loop])
            try:
                one, default = in_turns({"one": partial(train, "--threads=1"), "all": train}, options.repeats).values()
            finally:
                other.kill()
            ratio = default.seconds / one.seconds
            print(f"{state}: one thread {one.seconds:.1f} s, the default {default.seconds:.1f} s, {ratio:.2f} times")


if __name__ == "__main__":
    main()
