from collections import Counter
from itertools import pairwise

import numpy as np
import pytest
from helpers import MOTIF, other_strand, random_dna, write_fasta

from tfscan.core import dna, spans
from tfscan.core.errors import TfscanError
from tfscan.datasets.from_peaks import dataset_from_peaks
from tfscan.datasets.from_sequences import dataset_from_sequences
from tfscan.datasets.negatives import shuffle_dinucleotides
from tfscan.datasets.split import split_genome
from tfscan.genome.genome import Genome


def from_peaks(genome_path, peaks_path, **changes):
    options = {"blacklist_path": None, "top_peaks": None, "valid_chroms": [], "test_chroms": [], "negative_ratio": 1}
    with Genome(genome_path) as genome:
        return dataset_from_peaks(genome, peaks_path, random=np.random.default_rng(0), **options | changes)


def from_sequences(positives, negatives=None, genome=None, seed=0, ratio=None):
    random = np.random.default_rng(seed)
    return dataset_from_sequences(
        positives, negatives, genome, blacklist_path=None, negative_ratio=ratio, random=random
    )


def places(rows, sequence):
    return np.array([sequence.upper().index(dna.decode(row)) for row in rows])


def save_peaks(path, summits):
    path.write_text("".join(f"a\t{at}\t{at + 1}\t.\t{rank}\n" for rank, at in enumerate(summits)))
    return path


def test_negatives_match_the_gc_and_repeat_content_of_a_soft_masked_genome(tmp_path, random):
    kinds = [(random.choice([0.3, 0.5, 0.7]), random.random() < 0.3) for _ in range(600)]
    sequence = "".join((str.lower if masked else str.upper)(random_dna(1000, random, gc)) for gc, masked in kinds)
    wanted = [number for number, kind in enumerate(kinds) if kind in ((0.7, True), (0.3, False))]
    peaks = save_peaks(tmp_path / "p.bed", [1000 * number + 500 for number in wanted[::2]])
    training = from_peaks(write_fasta(tmp_path / "g.fa", {"a": sequence}), peaks, negative_ratio=2).training
    assert len(training.negatives) == 2 * len(training.positives)

    def content(windows):
        texts = [sequence[at : at + 200] for at in places(windows.rows(), sequence)]
        pairs = [(sum(map(str.islower, text)), sum(map(text.upper().count, "GC"))) for text in texts]
        return np.array(sorted(pairs, key=lambda pair: pair[1])) / 200

    positives, negatives = content(training.positives), content(training.negatives)
    assert 0.1 < positives[:, 0].mean() < 0.9
    assert abs(np.repeat(positives, 2, axis=0) - negatives).mean(axis=0).max() < 0.02


def test_negatives_avoid_all_peaks_the_blacklist_unknown_bases_and_held_out_blocks(tmp_path, random):
    summits = np.arange(1000, 200_000, 1500)
    sequence = random_dna(200_000, random)
    sequence = "".join(sequence[start : start + 6999] + "N" for start in range(0, 200_000, 7000))
    (tmp_path / "blacklist.bed").write_text("a\t50000\t60000\n")
    dataset = from_peaks(
        write_fasta(tmp_path / "g.fa", {"a": sequence}),
        save_peaks(tmp_path / "p.bed", summits),
        blacklist_path=tmp_path / "blacklist.bed",
        top_peaks=100,
    )
    assert dataset.data.skipped["in the blacklist"] == 7
    assert dataset.data.skipped["on unknown bases (N)"] == sum("N" in sequence[at - 100 : at + 100] for at in summits)
    assert sum(map(len, (dataset.training.positives, dataset.validation.positives, dataset.test.positives))) == (
        len(summits) - sum(dataset.data.skipped.values())
    )
    assert places(dataset.training.positives.rows(), sequence).min() > summits[10]  # the first are the weakest
    assert dataset.split.by == "blocks"
    held_out = spans.merge(*(np.array(part.territory["a"]) for part in (dataset.split.validation, dataset.split.test)))

    for pool in (dataset.training.negatives, dataset.pools.matched, dataset.pools.background):
        rows = pool.draw_shifted(1000, random)
        starts = places(rows, sequence)
        assert rows.max() < dna.UNKNOWN
        assert abs(starts[:, None] + 100 - summits).min() >= 400
        assert ((starts <= 49_800) | (starts >= 60_000)).all()
        assert not spans.cover(spans.widen(held_out, 200), starts + 100).any()
    starts = places(dataset.training.positives.draw_shifted(2000, random), sequence)
    assert abs(starts[:, None] + 100 - summits).min(axis=1).max() == 50
    assert not spans.cover(spans.widen(held_out, 200), starts + 100).any()


def test_shifts_stop_at_unknown_bases(tmp_path, random):
    islands = "".join("N" * 20 + random_dna(230, random) + "N" * 20 + random_dna(1730, random) for _ in range(90))
    peaks = save_peaks(tmp_path / "p.bed", np.arange(130, len(islands), 2000))
    positives = from_peaks(write_fasta(tmp_path / "g.fa", {"a": islands}), peaks).training.positives
    assert set(places(positives.draw_shifted(1000, random), islands) % 2000) == set(range(20, 51))


def test_whole_records_are_held_out_where_there_are_enough(planted):
    split = from_peaks(*planted[:2]).split
    assert split.by == "records"
    parts = (split.training, split.validation, split.test)
    assert [(list(part.territory), part.positives) for part in parts] == [
        (["chr1"], 300),
        (["chr2"], 40),
        (["chr3"], 40),
    ]
    assert list(from_peaks(*planted[:2], test_chroms=["2"]).split.validation.territory) == ["chr3"]


def test_records_that_are_mostly_unknown_do_not_calibrate(tmp_path):
    records = {name: "ACGT" * 100 + ("N" if name in "abcdefgh" else "A") * 600 for name in "abcdefghij"}
    summits = dict.fromkeys(records, np.arange(100))
    with Genome(write_fasta(tmp_path / "g.fa", records)) as genome:
        split = split_genome(genome, summits, [], [])
        assert (list(split.validation), list(split.test)) == (["i"], ["j"])
        with pytest.raises(TfscanError, match="a is mostly N"):
            split_genome(genome, summits, ["a"], [])
        with pytest.raises(TfscanError, match="both"):
            split_genome(genome, summits, ["i"], ["i"])


def test_the_order_of_peaks_and_their_repeats_change_nothing(planted, tmp_path):
    genome, peaks, _ = planted
    (tmp_path / "p.bed").write_text("".join(reversed(peaks.read_text().splitlines(keepends=True))) * 2)
    assert np.array_equal(
        from_peaks(genome, tmp_path / "p.bed").training.rows(), from_peaks(genome, peaks).training.rows()
    )


def test_top_peaks_breaks_ties_without_regard_to_record(planted, tmp_path):
    rows = planted[1].read_text().splitlines()
    (tmp_path / "p.bed").write_text("".join(f"{row}\t.\t{1000 if row != rows[0] else 5}\n" for row in rows))
    split = from_peaks(planted[0], tmp_path / "p.bed", top_peaks=190, valid_chroms=["chr2"], test_chroms=["chr3"]).split
    assert (split.training.positives, split.test.positives) == pytest.approx((150, 20), abs=10)


def test_top_peaks_needs_a_ranking(planted):
    with pytest.raises(TfscanError, match="all alike"):
        from_peaks(*planted[:2], top_peaks=200)


def test_sequences_are_cut_to_their_centre_and_split_by_the_seed(tmp_path, random):
    centres = [random_dna(200, random) for _ in range(100)]
    records = {f"s{number}": "A" * number + centre + "C" * number for number, centre in enumerate(centres)}
    path = write_fasta(
        tmp_path / "p.fa", records | {"short": "ACGT", "n": "N" * 200, "again": other_strand(centres[0])}
    )
    dataset = from_sequences(path, ratio=2)
    parts = [
        list(map(dna.decode, part.positives.rows())) for part in (dataset.training, dataset.validation, dataset.test)
    ]
    assert list(map(len, parts)) == [80, 10, 10]
    assert {text for part in parts for text in part} == set(centres)
    assert list(dataset.data.skipped.values()) == [1, 1, 1]
    assert (dataset.data.negatives, dataset.prior, len(dataset.test.negatives)) == ("dinucleotide shuffles", 0.001, 20)
    assert list(map(dna.decode, from_sequences(path).test.positives.rows())) == parts[2]
    assert list(map(dna.decode, from_sequences(path, seed=1).test.positives.rows())) != parts[2]

    unbound = {f"n{number}": random_dna(200, random) for number in range(70)}
    given = from_sequences(path, write_fasta(tmp_path / "n.fa", unbound))
    assert given.data.negatives == "file"
    assert set(map(dna.decode, given.training.negatives.rows())) < set(unbound.values())


def test_negatives_from_a_genome_avoid_the_positive_sequences(planted, tmp_path, random, caplog):
    path, _, summits = planted
    with Genome(path) as genome:
        texts = [genome.letters(name, at - 100, at + 100).decode() for name in summits for at in summits[name]]
        records = {f"s{number}": other_strand(text) if number % 2 else text for number, text in enumerate(texts)}
        dataset = from_sequences(write_fasta(tmp_path / "p.fa", records), genome=genome)
        assert dataset.prior == pytest.approx(380 * 100 / sum(genome.lengths.values()))
        strangers = {f"s{number}": random_dna(200, random) for number in range(100)}
        assert from_sequences(write_fasta(tmp_path / "s.fa", strangers), genome=genome).prior == 0.001
        assert "another species" in caplog.text
    background = dna.decode(dataset.pools.background.bases)
    assert len(background) > 400_000
    assert MOTIF not in background
    assert other_strand(MOTIF) not in background


def test_shuffles_keep_dinucleotides(random):
    for text in ["A" * 200, "AC" * 100, "A" * 199 + "T", *(random_dna(200, random, 0.2) for _ in range(200))]:
        shuffled = dna.decode(shuffle_dinucleotides(dna.encode(text.encode()), random))
        assert Counter(pairwise(shuffled)) == Counter(pairwise(text))
        assert shuffled != text or len(set(text)) < 3


@pytest.mark.parametrize("peaks_per_record", [0.3, 3, 30])
def test_held_out_records_show_the_real_rate_of_binding(peaks_per_record, tmp_path, random):
    records = {f"s{number}": "ACGT" * 50 for number in range(int(3000 / peaks_per_record))}
    counts = random.poisson(peaks_per_record, len(records))
    summits = {name: np.arange(count) for name, count in zip(records, counts, strict=True) if count}
    with Genome(write_fasta(tmp_path / "g.fa", records)) as genome:
        split = split_genome(genome, summits, [], [])
    assert len(split.training) + len(split.validation) + len(split.test) == len(records)
    for part in (split.validation, split.test):
        assert np.mean([len(summits.get(name, ())) for name in part]) == pytest.approx(peaks_per_record, rel=0.15)
