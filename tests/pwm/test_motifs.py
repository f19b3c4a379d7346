import gzip

import numpy as np
import pytest
from helpers import ORDINARY, SAVED_AGAIN, jaspar_text

from tfscan.core.errors import TfscanError
from tfscan.pwm.formats import read_motifs
from tfscan.pwm.jaspar import jaspar_motifs

JASPAR = jaspar_text("M1", "first", "GAT")
MEME = """MEME version 4

ALPHABET= ACGT

Background letter frequencies
A 0.25 C 0.25 G 0.25 T 0.25

MOTIF M1 first
letter-probability matrix: alength= 4 w= 3 nsites= 20 E= 0
0 0 1 0
1 0 0 0
0 0 0 1
"""
ENCODE = ">M1 any text\nG 0 0 1 0\nA 1.0 0 0 0\nT 0 0 0 1\n"


def test_jaspar_finds_a_name_in_every_species_and_an_id_exactly():
    assert [each.id for each in jaspar_motifs("Abf1")] == ["MA0265.1", "MA0570.2"]
    (ctcf,) = jaspar_motifs("ma0139.1")
    assert (ctcf.name, ctcf.counts.shape, ctcf.counts[0].tolist()) == ("CTCF", (19, 4), [87, 291, 76, 459])
    assert jaspar_motifs("' or ''='") == jaspar_motifs("no-such-factor") == []


@pytest.mark.parametrize("text", [JASPAR, MEME, ENCODE], ids=["jaspar", "meme", "encode"])
@pytest.mark.parametrize(
    "save",
    [
        str.encode,
        lambda text: gzip.compress(text.encode()),
        lambda text: text.replace("\n", " \r\n").encode("utf-8-sig"),
        lambda text: text.replace("\n", "\n\n").encode(),
        lambda text: text.replace(" 0 ", "\t0\t").rstrip().encode(),
    ],
)
def test_a_file_gives_the_same_counts_however_it_is_saved(text, save, tmp_path):
    (tmp_path / "m").write_bytes(save(text))
    (motif,) = read_motifs(tmp_path / "m")
    assert (motif.id, motif.name) == ("M1", "M1" if text == ENCODE else "first")
    assert motif.counts.tolist() == (20 * np.eye(4)[[2, 0, 3]]).tolist()


@pytest.mark.parametrize(
    "text",
    [
        ">M1\nA [0.4]\nC [0.3]\nG [0.2]\nT [0.1]\n",
        "MEME version 5\nMOTIF M1\nletter-probability matrix: nsites= 1\n0.4 0.3 0.2 0.1\nURL x\n",
    ],
)
def test_probabilities_are_not_taken_for_the_counts_of_one_site(text, tmp_path):
    (tmp_path / "m").write_text(text)
    assert read_motifs(tmp_path / "m")[0].counts.tolist() == [[8, 6, 4, 2]]


@pytest.mark.parametrize(
    "text",
    [
        "",
        ">chr1\nACGT\n",
        JASPAR + ">M2\nA [ 1 2 ]\n",
        JASPAR.replace("20", "-1"),
        JASPAR.replace("20", "nan"),
        JASPAR.replace("0 20 0", "20 0"),
        ENCODE + ">M2\n",
        ENCODE + "A 1 0 0",
        ">TGACTCATCC HOMER's 6.0\n" + "0.7 0.1 0.1 0.1\n" * 8 + "0.7 0.1",
        ">M1\n1 2 3 4\n2 3 4 1\n4 1 2 3\n3 4 1 2\n",  # rows and columns both add up alike
        MEME.replace("w= 3", "w= 4"),
    ],
)
def test_a_bad_file_is_refused(text, tmp_path):
    (tmp_path / "m").write_text(text)
    with pytest.raises(TfscanError, match="Give DNA matrices"):
        read_motifs(tmp_path / "m")


@pytest.mark.parametrize(
    "text",
    [
        MEME.replace("ACGT", "ACDEFGHIKLMNPQRSTVWY"),
        MEME.replace("alength= 4", "alength= 20"),
        ">M1\n" + "".join(f"{letter} [ 1 2 ]\n" for letter in "ACDEFGHIKLMNPQRSTVWY"),
    ],
)
def test_protein_is_named_as_the_cause(text, tmp_path):
    (tmp_path / "m").write_text(text)
    with pytest.raises(TfscanError, match="holds protein motifs"):
        read_motifs(tmp_path / "m")


@pytest.mark.parametrize(
    ("title", "pattern"),
    [
        ("1 MEME width = 3", "1"),
        ("2 width = 3", "2"),
        ("GAT DREME", "GAT"),
        ("M1 CTCF_HUMAN.H11", "CTCF"),
        ("_a_b", "_a"),
        ("M1 V$CTCF_01", "CTCF"),
        ("motif_1", "motif_1"),
    ],
)
def test_a_pattern_is_the_name_before_an_underscore(title, pattern, tmp_path):
    (tmp_path / "m").write_text(MEME.replace("M1 first", title))
    assert read_motifs(tmp_path / "m")[0].pattern == pattern


@pytest.mark.parametrize(("text", "line"), [(JASPAR, 7), (ENCODE, 6), (MEME, 21)])
def test_a_matrix_that_is_cut_short_is_named_by_its_line(text, line, tmp_path):
    (tmp_path / "m").write_text(f"{text}\n{text[:-7]}")
    with pytest.raises(TfscanError, match=f"m, line {line}: the matrix here needs"):
        read_motifs(tmp_path / "m")


def test_the_real_files_are_read_whole(data):
    encode = read_motifs(data / "motifs" / "encode_motifs.txt.gz")
    assert (len(encode), encode[0].pattern, encode[0].counts.argmax(axis=1)[:3].tolist()) == (2067, "SIX5", [2, 0, 0])
    assert len(read_motifs(data / "motifs" / "minimal_test.meme")) == 3


@pytest.mark.parametrize("save", SAVED_AGAIN.values())
@pytest.mark.parametrize("name", ["homer.motif", "hocomoco.pcm", "cisbp.txt", "transfac.txt"])
def test_other_programs_matrices_are_jaspars_ctcf(name, save, tmp_path):
    (tmp_path / name).write_bytes(save((ORDINARY / "motifs" / name).read_text()).encode())
    (found,), (ctcf,) = read_motifs(tmp_path / name), jaspar_motifs("MA0139.1")
    shares, expected = (each.counts / each.counts.sum(axis=1, keepdims=True) for each in (found, ctcf))
    np.testing.assert_allclose(shares, expected, atol=1e-3)
    assert found.pattern == ("motif" if name == "cisbp.txt" else "CTCF")  # CIS-BP's has no name


@pytest.mark.parametrize("title", [">CCAS\tCTCF(Zf)/demo/Homer\t8.7", ">CTCF_HUMAN.H11MO.0.A"])
def test_a_matrix_of_four_positions_is_not_transposed(title, tmp_path):
    rows = (ORDINARY / "motifs" / "homer.motif").read_text().splitlines()[1:5]
    (tmp_path / "m").write_text("\n".join([title, *rows]))
    np.testing.assert_allclose(read_motifs(tmp_path / "m")[0].counts, 20 * np.loadtxt(rows))


@pytest.mark.parametrize(
    ("name", "patterns"),
    [
        ("h12.meme", ["CTCF", "CTCF", "GATA1"]),
        ("modisco.meme", [f"pos_patterns.pattern_{number}" for number in range(3)]),
    ],
)
def test_only_the_matrices_of_one_factor_share_a_pattern(name, patterns):
    assert [each.pattern for each in read_motifs(ORDINARY / "motifs" / name)] == patterns
