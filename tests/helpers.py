import csv
import gzip
import io
import json
import os
import signal
import subprocess
import sys
import time
from dataclasses import replace
from functools import cache
from pathlib import Path

import msgspec
import numpy as np
import pyBigWig
import safetensors.numpy
import torch

from tfscan.core import dna
from tfscan.networks.deepd2v import DeepD2V
from tfscan.networks.kmer_cnn import KmerCnn
from tfscan.networks.motif_cnn import MotifCnn
from tfscan.networks.network import Cascade
from tfscan.networks.shared import SharedNetwork
from tfscan.pwm.matrix import tail_pvalues

EXAMPLE = Path(__file__).parents[1] / "examples" / "hg19_chr21_excerpt.fa.gz"
EXAMPLE_DNASE = EXAMPLE.with_name("GM12878_DNase.narrowPeak")
SCORE_TRACK = Path(__file__).parents[1] / "benchmarks" / "score_track.py"
ORDINARY = Path(__file__).parent / "ordinary"  # files as other programs write them
RELEASED = Path(__file__).parent / "released"
MOTIF = "TGACGCATTCGGATCA"
COMMAND = [sys.executable, "-m", "tfscan"]
DEFINITIONS = {"deepd2v": DeepD2V, "kmer-cnn": KmerCnn, "motif-cnn": MotifCnn, "shared": SharedNetwork}


def with_quotes(text):
    """Around every cell, as a spreadsheet can save it."""
    delimiter, quoted = "\t" if "\t" in text else ",", io.StringIO()
    rows = csv.reader(text.splitlines(), delimiter=delimiter)
    csv.writer(quoted, delimiter=delimiter, quoting=csv.QUOTE_ALL, lineterminator="\n").writerows(rows)
    return quoted.getvalue()


SAVED_AGAIN = {
    "as it is": str,
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "bom": lambda text: f"\ufeff{text}",
    "quotes": with_quotes,
}


def run(*arguments, status=0, env=None, **options):
    command = [*COMMAND, *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, env=os.environ | (env or {}), **options)
    assert done.returncode == status, done.stderr
    assert "Traceback" not in done.stderr
    return done


def benchmark(script, *arguments):
    return subprocess.check_output([sys.executable, SCORE_TRACK.with_name(script), *arguments], text=True)


def assert_pass_under(settings, *test):
    """For settings that a library reads once, when it is imported."""
    command = [sys.executable, "-m", "pytest", "-q", *test]
    done = subprocess.run(command, capture_output=True, text=True, env=os.environ | settings)
    assert done.returncode == 0 and " passed" in done.stdout, done.stdout + done.stderr


@cache
def example_sequence():
    return "".join(gzip.decompress(EXAMPLE.read_bytes()).decode().splitlines()[1:])


ONE_SITE = f"{example_sequence()[:1000]}TGGCCACCAGGGGGCGCTAG{'CA' * 8}T{example_sequence()[1000:2000]}".upper()
SITE_CORE = 1005  # the position, from 1, of that CTCF site's invariant C
VCF_HEADER = "##fileformat=VCFv4.2\n#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\n"


def vcf_text(*rows):
    return VCF_HEADER + "".join(f"{chrom}\t{pos}\t.\t{ref}\t{alt}\t.\t.\t.\n" for chrom, pos, ref, alt in rows)


def random_dna(length, random, gc=0.5):
    return dna.decode(random.choice(4, length, p=[(1 - gc) / 2, gc / 2, gc / 2, (1 - gc) / 2]))


def other_strand(sequence):
    return sequence.translate(str.maketrans("ACGTacgt", "TGCAtgca"))[::-1]


def plant_sites(count, random):
    """Random DNA with MOTIF on either strand about every 2,000 bases, and the motifs' centres."""
    sequence, centres = "", []
    for _ in range(count):
        sequence += random_dna(random.integers(1500, 2500), random)
        centres.append(len(sequence) + len(MOTIF) // 2)
        sequence += MOTIF if random.random() < 0.5 else other_strand(MOTIF)
    return sequence + random_dna(1000, random), centres


def fasta_text(records, width=60):
    lines = []
    for name, sequence in records.items():
        lines += [f">{name}", *(sequence[start : start + width] for start in range(0, len(sequence), width))]
    return "\n".join(lines) + "\n"


def write_fasta(path, records):
    path.write_text(fasta_text(records), "utf-8")
    return path


def read_track(path):
    """{(record, start, end): value}"""
    with pyBigWig.open(str(path)) as track:
        return {
            (name, start, end): value for name in track.chroms() for start, end, value in track.intervals(name) or ()
        }


def read_sites(path):
    return [line.split("\t") for line in path.read_text().splitlines()]


def defined_scores(sizes, weights, windows):
    with torch.inference_mode():
        return DEFINITIONS[sizes.architecture].from_weights(sizes, weights).score(torch.tensor(windows)).numpy()


def lively_weights(sizes):
    """Random weights, large enough for the scores to vary far more than the tolerance."""
    torch.manual_seed(0)
    weights = DEFINITIONS[sizes.architecture](sizes).weights()
    if sizes.architecture == "shared":  # each screen reads a few filters, and the gates are partly open
        weights["screen.weight"] *= torch.rand(weights["screen.weight"].shape).numpy() < 0.3
        windows = np.random.default_rng(0).integers(4, size=(50, 200), dtype=np.uint8)
        weights = {name: values * np.float32(2.5) for name, values in weights.items()}
        screened = defined_scores(sizes, weights | {"gate_starts": weights["gate_starts"] + 1e9}, windows)
        return weights | {"gate_starts": np.median(screened, axis=1)}
    return {name: values * np.float32(2.5) for name, values in weights.items()}


def assert_matches_definition(engine, sizes, weights, bases, starts):
    expected = defined_scores(sizes, weights, dna.windows(bases, starts))
    assert np.ptp(expected) > 0.02
    np.testing.assert_allclose(engine.scores(bases, starts), expected, atol=1e-3, rtol=0)


def defined_logits(model, sequences):
    """By the plain PyTorch definition and the card's calibration."""
    windows = np.stack([dna.encode(sequence.encode()) for sequence in sequences])
    used = [network.only([model.card.output]) for network in model.networks]
    networks = [DEFINITIONS[own.sizes.architecture].from_weights(own.sizes, own.weights) for own in used]
    definition, curve = Cascade(*networks, model.card.gate) if model.card.gate else networks[0], model.card.calibration
    with torch.inference_mode():
        linear = curve.slope * definition.score(torch.tensor(windows)).ravel().double() + curve.intercept
        bent = linear - curve.flattening * torch.nn.functional.softplus(linear - curve.knee)
        return torch.logit(curve.ceiling * torch.sigmoid(bent)).numpy()


def best_match_pvalues(pwm, windows):
    """Of the best word on either strand whose centre lies within 50 bp of each window's centre."""
    words = np.lib.stride_tricks.sliding_window_view(windows, len(pwm), axis=1)
    words = words[:, abs(np.arange(words.shape[1]) + len(pwm) / 2 - 100) <= 50]
    best = np.max(
        [steps[np.arange(len(pwm)), words].sum(axis=2) for steps in (pwm.steps, pwm.steps[::-1, ::-1])], (0, 2)
    )
    return tail_pvalues(pwm.steps)[pwm.best_score - best]


def changed(model, **fields):
    """With these fields of its card."""
    return replace(model, card=msgspec.structs.replace(model.card, **fields))


def with_contents(model, change):
    """The bytes of its file, after a change to the JSON in it."""
    with safetensors.safe_open(model.path, "numpy") as file:
        listed = json.loads(file.metadata()["tfscan"])
    change(listed)
    return safetensors.numpy.save(safetensors.numpy.load_file(model.path), {"tfscan": json.dumps(listed)})


def logit(probabilities):
    probabilities = np.array(probabilities, float)
    return np.log(probabilities / (1 - probabilities))


def jaspar_text(matrix_id, name, consensus, count=20):
    rows = [f"{base} [ {' '.join(str(count * (base == letter)) for letter in consensus)} ]" for base in "ACGT"]
    return "\n".join([f">{matrix_id} {name}", *rows, ""])


def start(*arguments, **options):
    def hear_signals():  # a shell's background jobs ignore SIGINT, and nohup's SIGHUP
        for number in (signal.SIGINT, signal.SIGHUP):
            signal.signal(number, signal.SIG_DFL)

    return subprocess.Popen([*COMMAND, *map(str, arguments)], preexec_fn=hear_signals, **options)


def wait_until(condition, process):
    deadline = time.monotonic() + 300
    while not condition():
        if time.monotonic() > deadline:
            process.kill()
        assert process.poll() is None, "it ended too soon, or hung"
        time.sleep(0.01)


def is_writing(folder, draft="*.part", at_least=10_000):
    try:
        return any(path.stat().st_size >= at_least for path in folder.glob(f".*/{draft}"))
    except FileNotFoundError:  # a run first tries whether it can make a folder there, and removes it at once
        return False


def contents(folder):
    """Of all files, the hidden ones too."""
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}
