import json
from dataclasses import replace

import pytest
from helpers import RELEASED, changed, run

import tfscan
from tfscan.models.card import LearnedMotif
from tfscan.models.own_motif import partner_family
from tfscan.pwm import jaspar
from tfscan.pwm.matrix import Pwm


@pytest.mark.parametrize(
    ("factor", "matrix", "partner"),
    [
        ("CTCF", "MA0139.2", None),
        ("JUN", "MA0489.3", None),
        ("SPI1", "MA0080.7", None),
        ("STAT3", "MA0144.3", "AP-1"),
        ("SP1", "MA0079.5", "NF-Y"),
        ("TAL1", "UN0808.1", "GATA"),
        ("SIX5", None, "ZNF143"),
    ],
)
def test_a_bundled_head_has_its_factors_matrix_whatever_it_learned(factor, matrix, partner):
    model = tfscan.bundled_model(factor)
    assert (model.own_motif and model.own_motif.id, partner_family(model.card, model.own_motif)) == (matrix, partner)


@pytest.mark.parametrize(
    ("factor", "learned", "expected"),
    [
        ("pu.1", "MA0035", "MA0080.7"),
        ("GLI4", "MA0035", "UN0556.2"),
        ("DDIT3", None, "MA0019.2"),  # only in a dimer
        ("CTCF", "MA0139", "MA0139.2"),
        ("CTCF", "MA0531", "MA0531.2"),  # the fly's
        ("Abf1", "MA0265", "MA0265.3"),  # yeast's, and not the plant's
        ("twi", "MA0035", "MA0249.3"),
        ("Gcn4", None, "MA0303.3"),
        ("YAP1", "MA0809", "learned"),  # the human one, which binds through TEAD
        ("TOY", "MA0035", "learned"),
        ("AP1", "MA0476", "learned"),
        ("MY", "MA0139", "learned"),
        ("MY", None, None),
    ],
)
def test_a_users_model_has_jaspars_matrix_of_its_name_or_else_what_it_learned(factor, learned, expected, own_cascade):
    motif = learned and LearnedMotif.of(Pwm(jaspar.by_id(learned).counts), None, learned)
    own = changed(own_cascade, factor=factor, learned_motif=motif).own_motif
    assert (own and (own.id if own.known else own.source)) == expected
    if expected == "learned":
        assert own.pwm.counts.tolist() == motif.pwm.counts.tolist()


def test_only_a_bundled_head_loses_a_learned_motif_of_another_family():
    assert replace(tfscan.bundled_model("SIX5"), is_bundled=False).own_motif.source == "learned"


def test_the_oldest_released_file_gets_its_motif_by_name():
    model = tfscan.load_model(RELEASED / "format-1.safetensors")
    assert (model.card.learned_motif, model.own_motif.id) == (None, "MA0265.3")  # yeast's Abf1


def test_cards_show_the_family_and_a_partners_motif():
    stat3, tp63 = json.loads(run("models", "--json", "--tf=STAT3", "--matrix=TP63").stdout)
    assert (stat3["group"], stat3["learned_group"], stat3["own_motif"]["id"]) == ("STAT", "AP-1", "MA0144.3")
    assert (tp63["group"], tp63["learned_group"]) == ("p53", None)
    assert "mostly learned the motif of another family, AP-1" in run("models", "--tf=STAT3").stdout
