"""Each kind of file, as users save it and as it goes wrong, through every command that reads that kind.

The readers' own tests take the faults one at a time.
"""

import gzip
import os
import pickle
from types import SimpleNamespace

import numpy as np
import pysam
import pytest
from helpers import MOTIF, changed, contents, fasta_text, jaspar_text, plant_sites, with_contents, write_fasta
from typer.testing import CliRunner

import tfscan
from tfscan.cli.main import app
from tfscan.core.errors import TfscanError
from tfscan.models.file import model_bytes

TRAIN = "train --tf=X --arch=kmer-cnn --steps=150 --threads=1 --out={out}/X.safetensors"
COMMANDS = {
    "scan": "scan {genome} --model={model} --out={out} --bedgraph",
    "scan regions": "scan {genome} --model={model} --regions={peaks} --out={out} --bedgraph",
    "scan blacklist": "scan {genome} --model={model} --blacklist={peaks} --out={out} --bedgraph",
    "predict": "predict {sequences} --model={model}",
    "variants": "variants {vcf} --genome={genome} --model={model}",
    "annotate": "annotate {peaks} --genome={genome} --model={model}",
    "enrich": "enrich {peaks} --genome={genome} --model={model}",
    "variants out": "variants {vcf} --genome={genome} --model={model} --out={out}/v.vcf",
    "explain regions": "explain --genome={genome} --regions={blacklist} --model={model} --pictures=1 --out={out}",
    "explain sites": "explain --genome={genome} --sites={peaks} --top=3 --model={model} --pictures=0 --out={out}",
    "explain sequences": "explain --sequences={few_sequences} --model={model} --pictures=0 --out={out}",
    "evaluate": "evaluate --genome={genome} --peaks={peaks} --model={model} --test-chrom=chr21 "
    "--motif={motifs} --out={out}",
    "motifs": "motifs {peaks} --genome={genome} --motifs={motifs} --out={out}",
    "train": f"{TRAIN} --genome={{genome}} --peaks={{peaks}} --blacklist={{blacklist}}",
    "train sequences": f"{TRAIN} --positives={{sequences}} --genome={{genome}}",
    "train negatives": f"{TRAIN} --positives={{sequences}} --negatives={{negatives}}",
    "models": "models --model={model}",
    "bench": "bench --model={model}",
}
READS_REPEATS = ("train", "train sequences", "evaluate")
SLOW = (*READS_REPEATS, "train negatives", "motifs", "enrich")
NAMES_ITS_INPUTS = (".json", ".html")


def reading(*kinds):
    """(command, one of its inputs)"""
    return [(name, kind) for name, line in COMMANDS.items() for kind in kinds if f"{{{kind}}}" in line]


def invoke(command, files, out):
    """What it printed and wrote. Errors come through as they were raised."""
    places = vars(files) | {"out": out}
    done = CliRunner().invoke(
        app, [word.format(**places) for word in COMMANDS[command].split()], catch_exceptions=False
    )
    assert done.exit_code == 0, done.output
    in_order = sorted(contents(out).items())
    written = {name: content for name, content in in_order if not name.endswith(NAMES_ITS_INPUTS)}
    for path in out.glob("*.safetensors"):
        card = tfscan.load_model(path).card
        written[path.name] = (card.weights_sha256, card.calibration, card.metrics)
    return written | {"stdout": done.stdout}


@pytest.fixture(scope="module")
def clean(toy_cnn, tmp_path_factory):
    folder, random = tmp_path_factory.mktemp("clean"), np.random.default_rng(2)
    planted = {name: plant_sites(sites, random) for name, sites in {"chr1": 150, "chr20": 30, "chr21": 30}.items()}
    records = {name: sequence for name, (sequence, _) in planted.items()}
    sites = [(name, at) for name, (_, centres) in planted.items() for at in centres]
    records["chr21"] = records["chr21"][:700] + "N" * 5 + records["chr21"][705:]
    sequences = {f"site{number}": records[name][at - 110 : at + 110] for number, (name, at) in enumerate(sites)}
    texts = {
        "genome.fa": fasta_text(records | {"chrM": "ACGT" * 20}),
        "sequences.fa": fasta_text(sequences),
        "negatives.fa": fasta_text(
            {number: records[name][at - 600 : at - 400] for number, (name, at) in enumerate(sites)}
        ),
        "few_sequences.fa": fasta_text(dict(list(sequences.items())[:2])),
        "YY1.bed": "".join(f"{name}\t{at - 30}\t{at + 90}\tp\t5\t.\t{at}.5\t-1\t3\t30\n" for name, at in sites),
        "blacklist.txt": "chr1\t1000\t1100\nchr21\t500\t800\n",
        "vcf.vcf": "##fileformat=VCFv4.2\n#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\n"
        + "".join(f"{name}\t{at}\t.\t{records[name][at - 1]}\tAA,C\t.\t.\t.\n" for name, at in sites),
        "motifs.txt": jaspar_text("M1", "TOY", MOTIF) + jaspar_text("M2", "OTHER", "GATTACA"),
    }
    for name, text in texts.items():
        (folder / name).write_text(text)
    files = {name.partition(".")[0].replace("YY1", "peaks"): folder / name for name in texts}
    return SimpleNamespace(**files, model=toy_cnn.path)


def untidy_fasta(text, case):
    """Uneven lines, blank ones, trailing spaces, descriptions, IUPAC codes for N, and no final newline."""
    lines = [
        f"{line} a description" if line[0] == ">" else case(f"{line[:7]} \n\n{line[7:]}".replace("N", "R"))
        for line in text.splitlines()
    ]
    return "\n".join(lines)


def untidy_bed(text, reorder):
    """Other lines on top, spaces, R's numbers, and quoted names without chr."""
    rows = [
        f'"{name[3:]}" {int(start):e}  {" ".join(rest)}' for name, start, *rest in map(str.split, text.splitlines())
    ]
    return "\n".join(["track name=x", "browser hide all", "# note", "", "chrom start end", *reorder(rows), ""])


@pytest.mark.parametrize(
    "command",
    [
        pytest.param(name, marks=[pytest.mark.slow] * (name in SLOW))
        for name, _ in reading("genome", "few_sequences", "negatives")
    ]
    + ["predict"],
)
def test_files_as_users_save_them_give_the_results_of_clean_ones(command, clean, tmp_path):
    # Some results follow the rows of the file. Training and its matched negatives read lower case as repeats.
    reorder = list if command.startswith(("explain", "annotate")) else lambda rows: 2 * rows[::-1]
    case = str if command in READS_REPEATS else str.lower
    folder, saved = tmp_path / "saved", SimpleNamespace(model=clean.model)
    folder.mkdir()
    for kind, path in vars(clean).items():
        if kind != "model":
            text = path.read_text()
            if path.suffix == ".fa":
                text = untidy_fasta(text, case)
            elif kind in ("peaks", "blacklist"):
                text = untidy_bed(text, reorder)
            (tmp_path / "plain").write_bytes(f"\ufeff{text}".replace("\n", "\r\n").encode())
            setattr(saved, kind, folder / f"{path.name}.gz")
            if kind in ("genome", "vcf"):
                pysam.tabix_compress(str(tmp_path / "plain"), str(getattr(saved, kind)))
            else:
                getattr(saved, kind).write_bytes(gzip.compress((tmp_path / "plain").read_bytes(), 1))
    (folder / "genome.fa.gz.fai").write_text("chr1\t999\t6\t60\t61\n")
    before = contents(folder)

    expected = invoke(command, clean, tmp_path / "from clean")
    assert any(expected.values())
    assert invoke(command, saved, tmp_path / "from saved") == expected
    assert contents(folder) == before


def assert_refused(command, kind, content, cause, clean, tmp_path):
    path = tmp_path / "bad" / getattr(clean, kind).name
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(content)
    with pytest.raises(TfscanError, match=f"bad/{path.name}.*{cause}"):
        invoke(command, SimpleNamespace(**vars(clean) | {kind: path}), tmp_path / "out")
    assert [path.name for path in tmp_path.iterdir()] == ["bad"]


@pytest.mark.parametrize(("command", "kind"), reading("genome", "sequences", "few_sequences", "negatives"))
def test_what_is_not_fasta_is_refused(command, kind, clean, tmp_path):
    faults = {
        "truncated": gzip.compress(b">a\n" + b"ACGT" * 99)[:-9],
        "is empty": b"",
        "line 2.*protein": b">a\nMKVLE\n",
        "line 1.*FASTQ": b"@read\nACGT\n+\nIIII\n",
        "line 1.*BED": b"chr1\t5\t9\n",
    }
    if kind == "genome":
        faults["line 3: duplicate"] = b">a\nAC\n>a\nAC\n"
    for cause, content in faults.items():
        assert_refused(command, kind, content, cause, clean, tmp_path)


@pytest.mark.parametrize(("command", "kind"), reading("peaks", "blacklist"))
def test_bed_that_does_not_fit_is_refused(command, kind, clean, tmp_path):
    faults = {
        "line 2.*not an interval": b"chr1\t5\t9\nchr1\t9\t5\n",
        "no record name in common.*NC_1.*chr1, chr20": b"NC_1\t5\t9\n",
        "another assembly": b"chr1\t5\t9\n" + b"chr1\t9000000\t9000100\n" * 3,
        "truncated": gzip.compress(b"chr1\t5\t9\n" * 99)[:-9],
    }
    if kind == "peaks" and not command.startswith(("scan", "annotate")):  # a region has no summit
        faults["line 1: the summit"] = b"chr1\t500\t600\tp\t5\t.\t2.5\t-1\t3\t101\n"
    for cause, content in faults.items():
        assert_refused(command, kind, content, cause, clean, tmp_path)


@pytest.mark.parametrize(("command", "kind"), reading("model"))
def test_a_corrupt_foreign_or_newer_model_is_refused(command, kind, clean, toy_cnn, tmp_path):
    class Trap:
        def __reduce__(self):
            return os.mkdir, (tmp_path / "code was run",)

    faults = {
        "checksum": clean.model.read_bytes()[:-4] + bytes(4),
        "not a safetensors file": pickle.dumps(Trap()),
        "newer format": with_contents(toy_cnn, lambda listed: listed.update(format_version=99)),
    }
    for cause, content in faults.items():
        assert_refused(command, kind, content, cause, clean, tmp_path)


WRITES = {
    "scan": "TOY.bw",
    "variants out": "v.vcf",
    "explain regions": "TOY.importance.tsv",
    "evaluate": "TOY.kmer-cnn.evaluation.html",
    "motifs": "pairs.tsv",
    "train": "X.safetensors",
}


@pytest.mark.parametrize("command", WRITES)
def test_a_result_that_could_not_be_written_is_refused_before_the_genome_is_read(command, clean, tmp_path):
    files = SimpleNamespace(**vars(clean) | {"genome": write_fasta(tmp_path / "g.fa", {"a": "PROTEIN"})})
    (tmp_path / WRITES[command]).write_text("earlier")
    with pytest.raises(TfscanError, match="already exists"):
        invoke(command, files, tmp_path)
    assert (tmp_path / WRITES[command]).read_text() == "earlier"
    with pytest.raises(TfscanError, match="Cannot write in"):
        invoke(command, files, tmp_path / "g.fa" / "out")


@pytest.mark.parametrize(
    "command", ["scan", "predict", "variants", "variants out", "annotate", "enrich", "explain regions", "evaluate"]
)
def test_a_factors_name_stays_text(command, clean, toy_cnn, tmp_path):
    model = changed(toy_cnn, factor="../a\t<script>[bold]")
    (tmp_path / "m").write_bytes(model_bytes(model))
    plain = invoke(command, clean, tmp_path / "plain")
    odd = invoke(
        command, SimpleNamespace(**vars(clean) | {"model": tmp_path / "m", "motifs": "MA0139.1"}), tmp_path / "odd"
    )
    assert {path.name for path in tmp_path.iterdir()} <= {"m", "odd", "plain"}
    for expected, found in zip(*(map(tabs_by_line, own.values()) for own in (plain, odd)), strict=True):
        assert found == expected
    assert not any(b"<script>[bold]" in page.read_bytes() for page in (tmp_path / "odd").glob("*.html"))


@pytest.mark.parametrize(
    "command", ["scan", "variants", "explain regions", pytest.param("motifs", marks=pytest.mark.slow)]
)
def test_a_records_name_stays_text(command, clean, tmp_path):
    files, name = SimpleNamespace(**vars(clean)), "../<script>[bold]:1|x"
    for kind in ("genome", "peaks", "blacklist", "vcf"):
        path = getattr(clean, kind)
        setattr(files, kind, tmp_path / path.name)
        getattr(files, kind).write_text(path.read_text().replace("chr1", name))
    plain, odd = invoke(command, clean, tmp_path / "plain"), invoke(command, files, tmp_path / "odd")
    tables = [file for file in plain if file.endswith(("stdout", ".bed", "importance.tsv", "sentences.tsv"))]
    expected, found = ("".join(str(own[file]) for file in tables) for own in (plain, odd))
    assert odd.keys() == plain.keys() and name in found
    assert found == expected.replace("chr1", name)


def tabs_by_line(content):
    text = content.encode() if isinstance(content, str) else content
    return None if text.startswith(b"\x89PNG") else [line.count(b"\t") for line in text.splitlines() if b"\t" in line]
