import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch

from benchmarks.deepd2v_paper.__main__ import parse_options
from benchmarks.deepd2v_paper.folds import FOLDS, Source, deal, read_fold
from benchmarks.deepd2v_paper.rivals import DanQ, DeepBind, Wscnnlstm
from tfscan.core import dna


def test_each_item_is_tested_once_and_an_eighth_of_the_rest_validates():
    folds = np.array([deal(2400, fold) for fold in range(FOLDS)])
    assert folds.sum(axis=2).tolist() == [[1400, 200, 800]] * FOLDS
    assert (folds.sum(axis=1) == 1).all() and (folds[:, 2].sum(axis=0) == 1).all()


def test_no_negative_that_training_may_draw_overlaps_a_held_out_one(planted):
    fold = read_fold(Source(planted[0], str(planted[1]), 8000), 1, 2)
    assert len(fold.test.negatives) == 2 * len(fold.test.positives)
    held_out = np.concatenate([fold.validation.negatives.starts, fold.test.negatives.starts])
    for drawn in (fold.training.negatives, fold.pools.matched, fold.pools.background):
        assert np.abs(drawn.starts[:, None] - held_out).min() >= dna.WINDOW + dna.SUMMIT_REACH


@pytest.mark.parametrize("rival", [DeepBind, DanQ, Wscnnlstm])
def test_a_rival_scores_each_window_alone_and_both_strands_alike(rival):
    torch.manual_seed(0)
    network, windows = rival().eval(), torch.randint(4, (5, 200), dtype=torch.uint8)
    scores = network(windows)
    assert len(scores.unique()) == 5
    torch.testing.assert_close(torch.cat([network(3 - window.flip(0)[None]) for window in windows]), scores)


@pytest.mark.slow
def test_the_command_runs_any_set_and_resumes(planted, tmp_path):
    options = [planted[0], "--set", planted[1], "--only=rivals", "--method=DeepBind", "--out", tmp_path, "--workers=1"]
    command, root = [sys.executable, "-m", "benchmarks.deepd2v_paper", *options], Path(__file__).parents[1]
    first = subprocess.run(command, cwd=root, capture_output=True, text=True, check=True)
    next(tmp_path.rglob("*.json")).unlink()
    second = subprocess.run(command, cwd=root, capture_output=True, text=True, check=True)
    assert second.stderr.startswith("2 of 3 runs are done.") and "| 380 | DeepBind |" in first.stdout
    assert second.stdout == first.stdout and (tmp_path / "rivals-selection.png").exists()


@pytest.mark.parametrize(
    "options, message",
    [(["--only=table2", "--method=DanQ"], "'DanQ' is not part of table2"), (["--set=YY9"], "'YY9' is not a file, nor")],
)
def test_a_choice_that_cannot_run_is_refused(options, message, monkeypatch, tmp_path, capsys):
    monkeypatch.setenv("TFSCAN_DATA", str(tmp_path))
    monkeypatch.setattr(sys, "argv", ["deepd2v_paper", "genome.fa", *options])
    with pytest.raises(SystemExit):
        parse_options()
    assert message in capsys.readouterr().err
