#!/usr/bin/env python3
"""Time small calls from Python, once the first has laid out the model."""

import statistics
import timeit

from commands import HERE

import tfscan
from tfscan.formats.genome import Genome

GENOME = HERE.parent / "examples" / "hg19_chr21_excerpt.fa.gz"
SITE = 67_195  # in a CTCF site, so that the calls pay for all of the cascade


def main() -> None:
    with Genome(GENOME) as genome:
        site = genome.letters("chr21_excerpt", SITE - 100, SITE + 100).decode()
    calls = {
        "predict, 200 bp": lambda models: list(tfscan.predict(site, models)),
        "predict, 200 bp, as a DataFrame": lambda models: tfscan.predict(site, models).to_frame(),
        "predict, 60 bp": lambda models: list(tfscan.predict(site[70:130], models)),
        "one variant": lambda models: list(tfscan.variants(f"chr21_excerpt:{SITE + 1}:C:T", models, GENOME)),
        "a track of 10 kb": lambda models: tfscan.track(f"chr21_excerpt:{SITE - 4999}-{SITE + 5000}", models, GENOME),
    }
    for factors in ("CTCF", "all"):
        models = tfscan.bundled_models(tf=factors)
        for name, call in calls.items():
            seconds = timeit.repeat(lambda: call(models), number=1, repeat=51)[1:]  # noqa: B023 (called at once)
            print(f"{factors}, {name}: {1000 * statistics.median(seconds):.1f} ms", flush=True)


if __name__ == "__main__":
    main()
