import gzip

import numpy as np
import pytest
from helpers import jaspar_text

from tfscan.errors import TfscanError
from tfscan.formats.motifs import jaspar_motifs, read_motifs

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


def test_jaspar_finds_a_name_in_every_species_and_an_id_exactly():
    assert [each.id for each in jaspar_motifs("Abf1")] == ["MA0265.1", "MA0570.2"]
    (ctcf,) = jaspar_motifs("ma0139.1")
    assert (ctcf.name, ctcf.counts.shape, ctcf.counts[0].tolist()) == ("CTCF", (19, 4), [87, 291, 76, 459])
    assert jaspar_motifs("' or ''='") == jaspar_motifs("no-such-factor") == []


@pytest.mark.parametrize("text", [JASPAR, MEME], ids=["jaspar", "meme"])
@pytest.mark.parametrize(
    "save",
    [
        str.encode,
        lambda text: gzip.compress(text.encode()),
        lambda text: text.replace("\n", " \r\n").encode("utf-8-sig"),
        lambda text: text.replace(" 0 ", "\t0\t").rstrip().encode(),
    ],
)
def test_a_file_gives_the_same_counts_however_it_is_saved(text, save, tmp_path):
    (tmp_path / "m").write_bytes(save(text))
    (motif,) = read_motifs(tmp_path / "m")
    assert (motif.id, motif.name) == ("M1", "first")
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
        MEME.replace("ACGT", "ACDEFGHIKLMNPQRSTVWY").replace("\n0 0", "\n0" + " 0" * 17),
        MEME.replace("w= 3", "w= 4"),
    ],
)
def test_a_bad_file_is_refused(text, tmp_path):
    (tmp_path / "m").write_text(text)
    with pytest.raises(TfscanError, match="Give DNA matrices"):
        read_motifs(tmp_path / "m")
