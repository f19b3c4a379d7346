#!/usr/bin/env python3
"""`tfscan variants` against measured effects, and whether its p-values hold and name the right factor."""

import argparse
import csv
import gzip
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import pysam
from commands import HERE, VCF_HEADER, data, plain_copy

import tfscan
from tfscan.core import dna
from tfscan.genome.genome import Genome
from tfscan.metrics.baselines import match_scores
from tfscan.models.library import BUNDLED_ARCHITECTURES
from tfscan.pwm.jaspar import jaspar_motifs

LARGEST_P = 1e-3
RANDOM_CHANGES = 100_000
MEASURED = {"SPI1": "SPI1_bqtl_all", "GABPA": "GABPA_allele_specific"}


def allele_specific(arch: str, work: Path) -> tuple[int, int]:
    """Only 100 bp are known around each variant, so all get the same flanks, from the example."""
    _, *lines = gzip.decompress((HERE.parent / "examples" / "hg19_chr21_excerpt.fa.gz").read_bytes()).splitlines()
    example = b"".join(lines)
    left, right = (example[100:200] + example[:50]).decode(), (example[50:100] + example[200:300]).decode()
    with gzip.open(data("variants/CTCF_allele_specific.tsv.gz"), "rt") as file:
        rows = list(enumerate(csv.DictReader(file, delimiter="\t")))
    (work / "g.fa").write_text("".join(f">{number}\n{left}{row['strong_seq']}{right}\n" for number, row in rows))
    records = (
        f"{number}\t{len(left) + int(row['offset0']) + 1}\t.\t{row['strong_allele']}\t{row['weak_allele']}\t.\t.\t.\n"
        for number, row in rows
    )
    (work / "v.vcf").write_text(VCF_HEADER + "".join(records))
    effects = tfscan.variants(work / "v.vcf", [tfscan.bundled_model("CTCF", arch)], work / "g.fa")
    return sum(effect.status == "ok" and effect.delta_logit < 0 for effect in effects), len(rows)


def binding_qtls(arch: str, work: Path) -> tuple[int, int]:
    genome, vcf = work / "chr20-21.fa", data("variants/SPI1_bqtl.vcf")
    genome.write_bytes(
        b"".join(plain_copy(data(f"hg19/{name}.fa.gz"), work).read_bytes() for name in ("chr20", "chr21"))
    )
    effects = tfscan.variants(vcf, [tfscan.bundled_model("SPI1", arch)], genome)
    with pysam.VariantFile(vcf) as records:
        right = [
            effect.status == "ok" and effect.delta_logit * record.info["BETA"] > 0
            for record, effect in zip(records, effects, strict=True)
            if record.info["P"] < LARGEST_P
        ]
    return sum(right), len(right)


def direction(_: Path | None) -> None:
    for measure in (allele_specific, binding_qtls):
        for arch in BUNDLED_ARCHITECTURES:
            with tempfile.TemporaryDirectory() as folder:
                right, count = measure(arch, Path(folder))
            print(f"{measure.__name__}, {arch}: {right} of {count} ({right / count:.1%})")


def matrix_changes(factor: str, rows: pd.DataFrame, genome: Genome) -> list[float]:
    """In the best match that covers the variant."""
    matrix, changes = jaspar_motifs(factor)[0], []
    side = len(matrix.counts) - 1
    for row in rows.itertuples():
        ref = genome.letters(row.chrom, row.pos - 1 - side, row.pos + side)
        before, after = (
            match_scores(matrix, dna.encode(ref[:side] + each.encode() + ref[-side:])).max()
            for each in (row.ref, row.alt)
        )
        changes.append(after - before)
    return changes


def sizes(genome: Path) -> None:
    for factor, name in MEASURED.items():
        table = pd.read_table(data(f"variants/{name}.tsv.gz")).query("window_known == 1").reset_index(drop=True)
        rows = tfscan.variants(table, [tfscan.bundled_model(factor)], genome).to_frame()
        rows = rows.assign(measured=table.effect, p=table.p)[(rows.status == "ok") & (rows.ref == table.ref)]
        with Genome(genome) as opened:
            rows["matrix"] = matrix_changes(factor, rows, opened)
        for label, own in {"all": rows, f"measured p < {LARGEST_P}": rows[rows.p < LARGEST_P]}.items():
            for method in ("spearman", "pearson"):
                found = own[["effect", "delta_logit", "matrix"]].corrwith(own.measured, method=method).round(3)
                print(f"{factor}, {label}, {len(own):,} SNVs, {method}: {found.to_dict()}", flush=True)


def naming(genome: Path) -> None:
    """A tie counts against SPI1."""
    rows = tfscan.variants(data("variants/SPI1_bqtl.vcf"), tfscan.bundled_models(tf="all"), genome).to_frame()
    rows["probability"] = -(rows.alt_probability - rows.ref_probability).abs()
    rows["logit"] = -rows.delta_logit.abs()
    for by in ("p_value", "probability", "logit"):
        ranks = rows.groupby("id")[by].rank(method="max")[rows.tf == "SPI1"]
        print(
            f"SPI1 by {by}: in the top three for {(ranks <= 3).sum()} of {len(ranks)}, first for {(ranks == 1).sum()}"
        )


def p_values(genome: Path) -> None:
    random, models = np.random.default_rng(0), tfscan.bundled_models(tf="all")
    with Genome(genome) as opened:
        places = np.sort(random.choice(opened.lengths["chr21"], RANDOM_CHANGES, replace=False))
        refs = opened.bases(opened.numbers["chr21"], places, places + 1)
    places, refs = places[refs < dna.UNKNOWN], refs[refs < dna.UNKNOWN]
    alts = (refs + random.integers(1, 4, len(refs))) % 4
    changes = {"chrom": "chr21", "pos": places + 1, "ref": list(dna.decode(refs)), "alt": list(dna.decode(alts))}
    for label, peaks in {
        "the sequence alone": None,
        "open chromatin": data("hg19/dnase_GM12878.narrowPeak.gz"),
    }.items():
        found = tfscan.variants(changes, models, data("hg19/chr21.fa.gz"), open_chromatin=peaks, max_p=0.05)
        rows, count = found.to_frame(), found.statuses["ok"]
        shares = {
            level: f"{(rows.p_value < level).sum() / count / len(models):.2g}" for level in (0.05, 1e-3, 1e-4, 1e-5)
        }
        least, most = (rows.tf.value_counts() / count).agg(["min", "max"])
        print(f"{count:,} changes, {label}: below {shares}; by factor at 0.05: {least:.3f} to {most:.3f}")


def main() -> None:
    parts = {each.__name__: each for each in (direction, sizes, naming, p_values)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("genome", nargs="?", type=Path, help="hg19, which all but the direction need")
    parser.add_argument("--only", action="append", choices=parts)
    options = parser.parse_args()
    if not options.genome and options.only != ["direction"]:
        parser.error("Give hg19, or --only direction.")
    for name in options.only or parts:
        parts[name](options.genome)


if __name__ == "__main__":
    main()
