#!/usr/bin/env python3
"""How often `tfscan variants` gets the direction of a measured effect right."""

import csv
import gzip
import tempfile
from pathlib import Path

import pysam
from commands import HERE, VCF_HEADER, data, plain_copy

import tfscan
from tfscan.models.library import BUNDLED_ARCHITECTURES

LARGEST_P = 1e-3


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


def main() -> None:
    for measure in (allele_specific, binding_qtls):
        for arch in BUNDLED_ARCHITECTURES:
            with tempfile.TemporaryDirectory() as folder:
                right, count = measure(arch, Path(folder))
            print(f"{measure.__name__}, {arch}: {right} of {count} ({right / count:.1%})")


if __name__ == "__main__":
    main()
