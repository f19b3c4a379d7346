import gzip
import multiprocessing
import shutil
import subprocess
import time
from contextlib import closing
from pathlib import Path

import numpy as np
import pysam
import pytest
from helpers import (
    COMMAND,
    ONE_SITE,
    SITE_CORE,
    VCF_HEADER,
    benchmark,
    defined_logits,
    logit,
    other_strand,
    run,
    vcf_text,
    write_fasta,
)

import tfscan
from tfscan.core.errors import TfscanError
from tfscan.engines.cpu.kmer_cnn import KmerCnnCpuEngine
from tfscan.variant_effects.table import open_variants
from tfscan.variant_effects.vcf import annotated_writer

REPEAT = 1020  # the position, from 1, of the G before the CAs


def at(pos, length=1):
    return ONE_SITE[pos - 1 : pos - 1 + length]


@pytest.fixture
def genome(tmp_path):
    return write_fasta(tmp_path / "g.fa", {"chr1": ONE_SITE.lower(), "chr2": ONE_SITE[:500] + "N" + ONE_SITE[501:]})


def score(folder, model, sequence, *alleles):
    (folder / "v.vcf").write_text(vcf_text(*(("s", *allele) for allele in alleles)))
    genome = write_fasta(folder / f"{len(list(folder.iterdir()))}.fa", {"s": sequence})
    return list(tfscan.variants(folder / "v.vcf", [model], genome))


def test_an_effect_is_alt_minus_ref_over_eight_placements(each_ctcf, tmp_path):
    (row,) = score(tmp_path, each_ctcf, ONE_SITE, (SITE_CORE, "C", "T"))
    starts = SITE_CORE - 1 - np.array([55, 68, 81, 94, 105, 118, 131, 144])
    ref, alt = (
        defined_logits(each_ctcf, [sequence[start : start + 200] for start in starts]).mean()
        for sequence in (ONE_SITE, ONE_SITE[: SITE_CORE - 1] + "T" + ONE_SITE[SITE_CORE:])
    )
    assert logit([row.ref_probability, row.alt_probability]) == pytest.approx([ref, alt], abs=1e-3)
    assert row.delta_logit == pytest.approx(alt - ref, abs=1e-3) and row.delta_logit < -0.5


@pytest.mark.parametrize(
    ("pos", "length", "alt"),
    [
        (SITE_CORE, 1, "T"),
        (SITE_CORE, 2, "TG"),
        (SITE_CORE, 1, "CTT"),
        (SITE_CORE, 4, "C"),
        (SITE_CORE, 3, "GTTGA"),
        (REPEAT, 3, "G"),
    ],
)
def test_swapping_alleles_flips_the_sign_and_the_other_strand_changes_nothing(pos, length, alt, each_ctcf, tmp_path):
    ref = at(pos, length)
    (row,) = score(tmp_path, each_ctcf, ONE_SITE, (pos, ref, alt))
    (swapped,) = score(tmp_path, each_ctcf, ONE_SITE[: pos - 1] + alt + ONE_SITE[pos - 1 + length :], (pos, alt, ref))
    mirror = (len(ONE_SITE) - pos - length + 2, other_strand(ref), other_strand(alt))
    (mirrored,) = score(tmp_path, each_ctcf, other_strand(ONE_SITE), mirror)
    assert abs(row.delta_logit) > 1e-3
    assert (swapped.delta_logit, swapped.ref_probability) == (-row.delta_logit, row.alt_probability)
    assert mirrored[6:9] == pytest.approx(row[6:9], abs=1e-5)


@pytest.mark.parametrize("spelling", ["1e+03", "1.0e3", "1000.0"])
def test_a_position_may_be_written_as_r_or_pandas_do(spelling, cnn, tmp_path):
    (row,) = score(tmp_path, cnn, ONE_SITE, (spelling, at(1000), "TT"))
    assert row.status == "ok" and [row] == score(tmp_path, cnn, ONE_SITE, (1000, at(1000), "TT"))


@pytest.mark.filterwarnings("ignore:.*fork")
def test_the_caller_may_fork_while_it_reads(cnn, genome, tmp_path):
    (tmp_path / "v.vcf").write_text(vcf_text(*[("chr1", SITE_CORE, "C", "<DEL>")] * 60_000))
    rows = tfscan.variants(tmp_path / "v.vcf", [cnn], genome)
    next(rows)
    child = multiprocessing.get_context("fork").Process(target=time.sleep, args=(120,))
    child.start()
    assert sum(1 for _ in rows) == 59_999
    assert child.is_alive()  # so the end of the file did not wait for it
    child.kill()


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="no /dev/full")
@pytest.mark.parametrize("name", ["v.vcf", "v.vcf.gz"])
def test_a_write_that_fails_gives_its_cause(name, tmp_path):
    (tmp_path / name).symlink_to("/dev/full")
    (tmp_path / "in").write_text(vcf_text(("chr1", SITE_CORE, "C", "T")))
    with (
        closing(open_variants(tmp_path / "in", True)) as reader,
        pytest.raises(OSError, match="No space left"),
        annotated_writer(tmp_path / name, name.endswith("gz"), reader, {}),
    ):
        list(reader)


def test_however_a_change_is_spelled_it_scores_the_same(cnn, tmp_path):
    deletions = [(REPEAT, "GCA", "G"), (REPEAT + 6, "ACA", "A"), (REPEAT + 15, "CAT", "T"), (REPEAT, "gcaca", "gca")]
    substitutions = [
        (SITE_CORE, "C", "T"),
        (SITE_CORE - 2, at(SITE_CORE - 2, 300), at(SITE_CORE - 2, 2) + "T" + at(SITE_CORE + 1, 297)),
    ]
    for spellings in (deletions, substitutions):
        (numbers,) = {row[6:12] for row in score(tmp_path, cnn, ONE_SITE, *spellings)}
        assert numbers[3] == "ok"


EVERY_KIND = [
    (("1", SITE_CORE, "C", "T,<DEL>,CTT,*,C"), ["ok", "symbolic", "ok", "symbolic", "ok"]),
    (("1", SITE_CORE, "C", "C]2:5]"), ["symbolic"]),
    (("1", SITE_CORE, "C", "."), ["no_alt"]),
    (("1", SITE_CORE, "G", "A,T"), ["ref_mismatch"] * 2),
    (("1", SITE_CORE, "C", "N"), ["unknown_bases"]),
    (("1", SITE_CORE, "C", "C" + "ATG" * 40), ["too_long"]),
    (("1", 0, "N", "A"), ["unknown_bases"]),
    (("1", 144, at(144), at(144)), ["near_end"]),
    (("1", 145, at(145), at(145)), ["ok"]),
    (("1", 9000, "A", "C"), ["past_end"]),
    (("2", 501, "A", "C"), ["unknown_bases"]),
    (("2", 645, at(645), at(645)), ["unknown_bases"]),
    (("2", 646, at(646), at(646)), ["ok"]),
    (("3", SITE_CORE, "C", "T"), ["unknown_record"]),
]


def test_every_allele_gets_a_row_for_each_model(genome, tmp_path):
    (tmp_path / "v.vcf").write_text(vcf_text(*(row for row, _ in EVERY_KIND)))
    done = run("variants", tmp_path / "v.vcf", "--genome", genome, "--tf=CTCF", "--tf=PU.1", "--arch=kmer-cnn")
    header, *rows = (line.split("\t") for line in done.stdout.splitlines())
    assert (
        " ".join(header) == "chrom pos id ref alt tf ref_probability alt_probability delta_logit status effect p_value"
    )
    expected = [(status, tf) for _, statuses in EVERY_KIND for status in statuses for tf in ("CTCF", "SPI1")]
    assert [(row[9], row[5]) for row in rows] == expected
    assert all((row[6:9] + row[10:] == ["NA"] * 5) == (row[9] != "ok") for row in rows)
    assert rows[0][:5] == ["1", str(SITE_CORE), ".", "C", "T"] and float(rows[0][8]) < -0.9 and float(rows[8][8]) == 0
    assert "reading 1 as the genome's chr1" in done.stderr and "Alleles: 5 ok, 4 unknown_bases" in done.stderr


def test_batches_and_threads_change_nothing(cnn, genome, tmp_path, monkeypatch):
    rows = [("chr1", pos, at(pos), "A,<DEL>,CC") for pos in range(100, 1100, 7)]
    (tmp_path / "v.vcf").write_text(vcf_text(*rows))
    whole = list(tfscan.variants(tmp_path / "v.vcf", [cnn], genome, threads=1))
    monkeypatch.setattr(KmerCnnCpuEngine, "windows_per_call", 8 * 11)
    assert list(tfscan.variants(tmp_path / "v.vcf", [cnn], genome, threads=2)) == whole and len(whole) == 3 * 143


def as_bcf(text, folder):
    (folder / "declared.vcf").write_text(text.replace("#CHROM", "##contig=<ID=chr1>\n#CHROM"))
    with (
        pysam.VariantFile(folder / "declared.vcf") as source,
        pysam.VariantFile(folder / "v.bcf", "wb", header=source.header) as copy,
    ):
        for record in source:
            copy.write(record)
    return (folder / "v.bcf").read_bytes()


@pytest.mark.parametrize(
    "save",
    [
        as_bcf,
        lambda text, _: gzip.compress(text.encode()),
        lambda text, _: text.replace("\n", "\r\n\r\n").encode("utf-8-sig"),
        lambda text, _: b"\n" + text.rstrip().encode(),
    ],
)
def test_a_file_gives_the_same_rows_however_it_is_saved(save, cnn, genome, tmp_path):
    text = vcf_text(("chr1", SITE_CORE, "C", "T,G"), ("chr1", REPEAT, "GCA", "G"))
    (tmp_path / "clean").write_text(text)
    (tmp_path / "saved").write_bytes(save(text, tmp_path))
    clean, saved = (list(tfscan.variants(tmp_path / name, [cnn], genome)) for name in ("clean", "saved"))
    assert saved == clean and len(clean) == 3


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "empty, or neither VCF nor BCF"),
        (b"chr1\t5\t6\n", "neither VCF nor BCF"),
        (b"chr1\t5\t6\tA\tC\n", "looks like BED"),
        (VCF_HEADER.replace("INFO", "INFO\tFORMAT\ta\tb\ta").encode(), "line 2: duplicate sample name 'a'"),
        (
            vcf_text(("chr1", SITE_CORE, "C", "T"), ("chr1", "1.2E+03", "C", "T")).encode(),
            "v.vcf, line 4: not a VCF record",
        ),
        (gzip.compress(vcf_text(*[("chr1", SITE_CORE, "C", "T")] * 50).encode())[:-12], "truncated"),
        (
            vcf_text(("1", SITE_CORE, "C", "T"), ("1", SITE_CORE, "G", "T"))
            .replace("#CHROM", "##contig=<ID=1,length=9>\n#CHROM")
            .encode(),
            "another assembly",
        ),
        (vcf_text(("NC_1", SITE_CORE, "C", "T")).encode(), "no record name in common"),
        (vcf_text(*(("chr1", pos, at(pos + 1), "A") for pos in range(300, 320))).encode(), "another assembly"),
    ],
)
def test_a_bad_file_is_refused_before_any_row(content, cause, cnn, genome, tmp_path):
    (tmp_path / "v.vcf").write_bytes(content)
    with pytest.raises(TfscanError, match=cause):
        next(tfscan.variants(tmp_path / "v.vcf", [cnn], genome))
    with pytest.raises(TfscanError, match=cause):
        tfscan.annotate_variants(tmp_path / "v.vcf", [cnn], genome, tmp_path / "out.vcf.gz")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["g.fa", "v.vcf"]


def test_a_pipe_with_no_records_gives_the_header_alone(genome):
    done = run("variants", "-", "--genome", genome, "--tf=CTCF", "--arch=kmer-cnn", input=VCF_HEADER)
    assert done.stdout.startswith("chrom\t") and done.stdout.count("\n") == 1


def bcftools(*arguments):
    if not shutil.which("bcftools"):
        pytest.skip("bcftools is not installed")
    done = subprocess.run(["bcftools", *map(str, arguments)], capture_output=True, text=True, check=True)
    assert not done.stderr
    return done.stdout


def test_scores_are_written_back_for_bcftools_and_nothing_is_lost(cnn, genome, tmp_path):
    records = [
        f"chr1\t{SITE_CORE}\trs1\tC\tT,<DEL>,G\t9\tq10\tDP=5;DB\tGT:XX\t0/1:7\t2|3:8",
        "chrZ\t5\t.\tA\t.\t.\t.\t.\tGT\t0/0\t./.",
    ]
    source, out = tmp_path / "v.vcf", tmp_path / "out.vcf.gz"
    source.write_text(VCF_HEADER.replace("INFO", "INFO\tFORMAT\tone\ttwo") + "\n".join(records))
    models = [cnn, tfscan.bundled_model("SPI1", "kmer-cnn")]
    assert tfscan.annotate_variants(source, models, genome, out) == {"ok": 2, "symbolic": 1, "no_alt": 1}
    rows = list(tfscan.variants(source, models, genome))
    found = bcftools("query", "-f", "%TFSCAN_STATUS %TFSCAN_CTCF_DELTA %TFSCAN_SPI1_ALT\n", out).split()
    assert found[0] == "ok,symbolic,ok" and found[3:] == ["."] * 3
    for text, expected in (
        (found[1], [row.delta_logit for row in rows[0:6:2]]),
        (found[2], [row.alt_probability for row in rows[1:6:2]]),
    ):
        first, missing, last = text.split(",")
        assert missing == "." and [float(first), float(last)] == pytest.approx(expected[::2], rel=1e-4)
    assert bcftools("annotate", "-x", "^INFO/DP,INFO/DB", out).splitlines()[-2:] == records
    bcftools("index", out)
    bcftools("view", "-Ob", "-o", tmp_path / "out.bcf", out)

    run(
        "variants",
        out,
        "--genome",
        genome,
        "--tf=CTCF",
        "--tf=SPI1",
        "--arch=kmer-cnn",
        "--out",
        tmp_path / "again.vcf",
    )
    assert (tmp_path / "again.vcf").read_bytes() == gzip.decompress(out.read_bytes())
    tfscan.annotate_variants(source, models, genome, out, force=True)
    assert not list(tmp_path.glob("*.csi"))
    for target, cause in ((out, "already exists"), (source, "one of the inputs"), (tmp_path / "x.tsv", "must end in")):
        with pytest.raises(TfscanError, match=cause):
            tfscan.annotate_variants(source, models, genome, target)


def test_writing_back_changes_no_byte_of_the_users(cnn, genome, tmp_path):
    header = b'##fileformat=VCFv4.2\n##a note by Andr\xe9\n##INFO=<ID=P,Number=1,Type=Float,Description="p">\n'
    record = b"chr1\t1005\t.\tC\tT\t1234.56789\t.\tP=1.2e-60;WHO=Andr\xe9"
    (tmp_path / "v.vcf").write_bytes(header + VCF_HEADER.encode().splitlines()[1] + b" \r" + record)
    tfscan.annotate_variants(tmp_path / "v.vcf", [cnn], genome, tmp_path / "out.vcf")
    written = (tmp_path / "out.vcf").read_bytes()
    assert written.startswith(header) and written.splitlines()[-1].startswith(record + b";TFSCAN_STATUS=ok;")


def test_bgzip_that_is_cut_between_blocks_is_refused_from_a_pipe_too(genome, tmp_path):
    (tmp_path / "v.vcf").write_text(vcf_text(("chr1", SITE_CORE, "C", "T")))
    pysam.tabix_compress(str(tmp_path / "v.vcf"), str(tmp_path / "v.gz"))
    whole, command = (
        (tmp_path / "v.gz").read_bytes(),
        [*COMMAND, "variants", "/dev/stdin", "--genome", genome, "--tf=CTCF"],
    )
    complete, cut = (subprocess.run(command, input=each, capture_output=True) for each in (whole, whole[:-28]))
    assert (complete.returncode, cut.returncode) == (0, 1) and b"truncated" in cut.stderr


@pytest.mark.slow
def test_measured_effects_get_their_direction(data):
    right = [int(line.split()[2]) for line in benchmark("variant_accuracy.py", "--only=direction").splitlines()]
    assert max(right[:2]) >= 0.8 * 396 and min(right[:2]) >= 0.76 * 396 and min(right[2:]) >= 23


def test_the_specifications_valid_files_are_read_and_written_back(data, cnn, tmp_path):
    paths = sorted((data / "formats" / "vcf").glob("*.vcf"))
    assert len(paths) > 20
    for path in paths:
        records = [line.split("\t") for line in path.read_text().splitlines() if not line.startswith("#")]
        lengths = {record[0]: max(int(each[1]) for each in records) for record in records} or {"1": 1}
        genome = write_fasta(
            tmp_path / f"{path.stem}.fa", {name: "N" * min(end + 1000, 10**7) for name, end in lengths.items()}
        )
        out = tmp_path / f"{path.name}.gz"
        counts = tfscan.annotate_variants(path, [cnn], genome, out)
        assert counts.total() == sum(len(record[4].split(",")) for record in records)
        with pysam.VariantFile(out) as written:
            assert [str(each.pos) for each in written] == [record[1] for record in records]


def test_100_000_undeclared_scaffolds_are_read_and_declared(tmp_path):
    names = [f"s{number}" for number in range(100_000)]
    (tmp_path / "v.vcf").write_text(vcf_text(*((name, 5, "A", "C") for name in names)))
    with closing(open_variants(tmp_path / "v.vcf", True)) as reader:
        assert [variant.chrom for variant in reader] == names
        assert reader.header_lines()[1:-1] == [f"##contig=<ID={name}>".encode() for name in names]


def test_numerals_are_matched_by_the_header_and_never_by_the_rows_so_far(cnn, tmp_path):
    genome = write_fasta(tmp_path / "g.fa", {"chr10": ONE_SITE, "chr11": ONE_SITE})
    text = vcf_text(("chrX", SITE_CORE, "C", "T"), ("chrXI", SITE_CORE, "C", "T"))
    (tmp_path / "bare").write_text(text)
    (tmp_path / "declared").write_text(text.replace("#CHROM", "##contig=<ID=chrX>\n##contig=<ID=chrXI>\n#CHROM"))
    assert [row.status for row in tfscan.variants(tmp_path / "declared", [cnn], genome)] == ["ok", "ok"]
    with pytest.raises(TfscanError, match="no record name in common"):
        list(tfscan.variants(tmp_path / "bare", [cnn], genome))
