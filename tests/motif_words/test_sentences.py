import itertools

import numpy as np
import pytest
from helpers import example_sequence, jaspar_text, other_strand

from tfscan.core import dna
from tfscan.core.errors import TfscanError
from tfscan.motif_words import sentences as matching
from tfscan.motif_words.library import load_library
from tfscan.motif_words.sentences import Matcher
from tfscan.pwm.matrix import least_score


@pytest.fixture(scope="module")
def jaspar():
    return load_library(None, None)


def library_of(folder, pvalue=2e-5, **consensuses):
    """At this p-value, only the consensus of an 8-mer matches."""
    (folder / "m").write_text("".join(jaspar_text("M", name, letters) for name, letters in consensuses.items()))
    return load_library(folder / "m", pvalue)


def sentence(library, sequence, start=0):
    sentences = Matcher(library.matrices).sentences(dna.encode(sequence.encode()), np.array([start]))
    return library.word_names(sentences.lists()[0])


def placed(*sites, length=200):
    letters = ["A"] * length
    for start, site in sites:
        letters[start : start + len(site)] = site
    return "".join(letters)


def plain_sentence(matrices, window):
    """The definition, from the window's bases alone."""
    matches = []
    for scores, threshold, pattern in matrices.both_strands():
        totals = scores[np.arange(len(scores)), np.lib.stride_tricks.sliding_window_view(window, len(scores))].sum(1)
        matches += [[pattern, first, first + len(scores)] for first in np.flatnonzero(totals >= threshold).tolist()]
    words = []
    for pattern, first, end in sorted(matches):
        if words and words[-1][0] == pattern and first < words[-1][2]:
            words[-1][2] = max(end, words[-1][2])
        else:
            words.append([pattern, first, end])
    return [pattern for pattern, _, _ in sorted(words, key=lambda word: (word[1] + word[2], word[0]))]


def test_sentences_match_their_definition_on_both_strands_in_any_batches(jaspar, random, monkeypatch):
    bases = dna.encode(("A" * 210 + "CG" * 60 + "CA" * 60 + example_sequence()[:20_000]).encode())
    starts = np.r_[random.integers(20_000, size=12), 0, 0, 150, 151, 250, len(bases) - 200]
    windows, matcher = dna.windows(bases, starts), Matcher(jaspar.matrices)
    expected = [plain_sentence(jaspar.matrices, window) for window in windows]
    mirrored = [plain_sentence(jaspar.matrices, window) for window in dna.reverse_complement(windows)]
    assert any(own[::-1] != other for own, other in zip(expected, mirrored, strict=True))
    found = matcher.sentences(bases, starts)
    assert (found.lists(), found.other_strand().lists()) == (expected, mirrored)
    assert matcher.of_rows(dna.reverse_complement(windows)).lists() == mirrored
    monkeypatch.setattr(matching, "WINDOWS_PER_SEARCH", 5)
    monkeypatch.setattr(matching, "MATCHES_PER_MERGE", 100)
    assert matcher.sentences(bases, starts).lists() == expected
    assert Matcher(jaspar.matrices, threads=2).sentences(bases, starts).lists() == expected


def test_words_are_in_order_of_position_on_either_strand(tmp_path):
    library = library_of(tmp_path, X="GATCCGTC", Y="CTGGCATG")
    sequence = placed((0, "CTGGCATG"), (50, other_strand("GATCCGTC")), (192, "GATCCGTC"))
    assert sentence(library, sequence) == sentence(library, sequence.lower()) == ["Y", "X", "X"]
    assert sentence(library, placed()) == []


def test_overlapping_matches_of_a_pattern_are_one_word_and_touching_ones_two(tmp_path, caplog):
    caplog.set_level("INFO", "tfscan")
    library = library_of(tmp_path, X_known1="GATCCGTC", X_disc_2="CGTCTTGG", Y="TCCGTCTT")
    assert library.patterns == ["X", "Y"] and "are one pattern: X (2)." in caplog.text
    assert sentence(library, placed((20, "GATCCGTCTTGG"))) == ["X", "Y"]
    assert sentence(library, placed((20, "GATCCGTC" * 2))) == ["X", "X"]


def test_only_matches_wholly_inside_a_window_count(tmp_path):
    library = library_of(tmp_path, X_1="GATCCGTC", X_2="CGTCTTGG")
    sequence = placed((200, "GATCCGTCTTGG"), length=500)
    assert [len(sentence(library, sequence, start)) for start in (7, 8, 204, 205)] == [0, 1, 1, 0]


def test_a_frame_is_centred_on_the_window_and_drops_the_outermost_words(tmp_path):
    library = library_of(tmp_path, X="GATCCGTC", Y="CTGGCATG")
    sequence = placed((0, "GATCCGTC"), (20, "CTGGCATG"), (40, "GATCCGTC"), (180, "CTGGCATG"))
    sentences = Matcher(library.matrices).of_rows(dna.encode((sequence + placed()).encode()).reshape(2, -1))
    assert sentences.slots_needed().tolist() == [6, 0]
    assert sentences.frames(4, 9).tolist() == [[1, 0, 1, 9], [9] * 4]
    assert sentences.other_strand().frames(8, 9)[0].tolist() == [9, 9, 9, 1, 0, 1, 0, 9]


@pytest.mark.parametrize("pvalue", [4.0**-6, 3e-4, 1e-3, 0.02])
def test_the_threshold_is_the_lowest_within_the_pvalue(pvalue, random):
    scores = random.integers(-500, 200, (6, 4))
    totals = np.array([sum(each) for each in itertools.product(*scores.tolist())])
    least = least_score(scores, pvalue)
    assert 0 < (totals >= least).mean() <= pvalue < (totals >= least - 1).mean()


def test_matrices_that_cannot_reach_the_pvalue_are_counted(tmp_path, jaspar):
    assert (len(jaspar.patterns), jaspar.skipped) == (741, 5)
    library = library_of(tmp_path, 4.0**-8, SHORT="GATCCGT", LONG="GATCCGTC")
    assert (library.patterns, library.skipped) == (["LONG"], 1)
    with pytest.raises(TfscanError, match="every matrix is too short"):
        library_of(tmp_path, SHORT="GATCCGT")


@pytest.mark.parametrize("pvalue", [0, -1, 0.5, float("nan")])
def test_an_impossible_pvalue_is_refused(pvalue):
    with pytest.raises(TfscanError, match="--pvalue must be"):
        load_library(None, pvalue)
