import numpy as np
import pytest
from helpers import assert_matches_definition, defined_logits, example_sequence

import tfscan
from tfscan.core import dna
from tfscan.engines.choice import open_engine, open_torch_engine
from tfscan.engines.hardware import Hardware
from tfscan.engines.torch.batched import BatchedEngine
from tfscan.networks.config import GATES, SCREEN_GATE_WIDTH
from tfscan.scoring.gated import blended
from tfscan.scoring.scorer import Scorer

BASES = dna.encode(example_sequence().encode())
GRID = np.arange(0, len(BASES) - 200, 50)
CPU = Hardware("cpu", 1)


@pytest.fixture(scope="module")
def around_the_gate(ctcf, cnn):
    """Starts of windows below the gate, within it and beyond it."""
    gate = ctcf.card.gate
    opening = (Scorer([cnn], CPU).uncalibrated().scores(BASES, GRID) - gate.start) / gate.width
    groups = [GRID[(opening > low) & (opening <= high)][:40] for low, high in ((-1, 0), (0, 1), (1, 99))]
    assert min(map(len, groups)) == 40
    return np.concatenate(groups)


@pytest.mark.parametrize("opener", [open_engine, open_torch_engine])
def test_the_cascade_matches_its_definition(opener, ctcf, around_the_gate, device):
    scorer = Scorer([ctcf], Hardware(device, 2), opener)
    expected = defined_logits(ctcf, [example_sequence()[start : start + 200] for start in around_the_gate])
    np.testing.assert_allclose(scorer.logits(BASES, around_the_gate)[0], expected, atol=1e-3, rtol=0)
    assert scorer.logits(BASES, GRID[:0]).shape == (1, 0)


def test_a_value_depends_on_its_window_alone(ctcf, around_the_gate):
    scorer = Scorer([ctcf], CPU)
    expected = scorer.logits(BASES, GRID)[0, around_the_gate // 50].tolist()
    assert [scorer.logits(window, np.array([0]))[0, 0] for window in dna.windows(BASES, around_the_gate)] == expected
    assert scorer.logits(dna.reverse_complement(BASES), len(BASES) - 200 - around_the_gate)[0].tolist() == expected
    assert Scorer([tfscan.bundled_model("SPI1"), ctcf], CPU).logits(BASES, around_the_gate)[1].tolist() == expected


@pytest.mark.parametrize(("opener", "arch"), [(open_engine, "cascade"), (open_torch_engine, "kmer-cnn")])
def test_a_factor_has_the_same_values_alone_as_among_all(opener, arch):
    models, starts = tfscan.bundled_models(arch, "all"), GRID[:: 1 if opener is open_engine else 50]
    together = Scorer(models, CPU, opener).logits(BASES, starts)
    for number in range(0, len(models), 1 if opener is open_engine else 40):
        assert Scorer([models[number]], CPU, opener).logits(BASES, starts)[0].tolist() == together[number].tolist()


def test_every_bundled_head_matches_its_definition_below_in_and_beyond_its_screens_gate(cnn):
    sizes, weights = cnn.networks[0].sizes, cnn.networks[0].weights
    screened = open_engine(sizes, weights | {GATES: weights[GATES] + 1e9}, CPU).scores(BASES, GRID)
    opening = (screened - weights[GATES][:, None]) / SCREEN_GATE_WIDTH
    chosen = np.unique([abs(opening - level).argmin(axis=1) for level in (-0.2, 0.5, 2)])
    assert all(((own > 0) & (own < 1)).any() and own.min() < 0 and own.max() > 1 for own in opening[:, chosen])
    assert_matches_definition(open_engine(sizes, weights, CPU), sizes, weights, BASES, GRID[chosen])


class Counting:
    def __init__(self, *arguments):
        self.engine, self.windows = open_engine(*arguments), 0
        self.name, self.workers, self.windows_per_call = "counting", 1, 100

    def scores(self, bases, starts):
        self.windows += len(starts)
        return self.engine.scores(bases, starts)


def test_a_shared_screen_runs_once_and_the_full_network_only_behind_the_gate(ctcf, cnn):
    engines = []

    def opener(*arguments):
        engines.append(Counting(*arguments))
        return engines[-1]

    Scorer([ctcf, cnn, tfscan.bundled_model("GATA1")], CPU, opener).logits(BASES, GRID)
    screen, full = engines
    assert screen.windows == len(GRID)
    assert full.windows == (screen.scores(BASES, GRID)[0] > ctcf.card.gate.start).sum() < 0.05 * len(GRID)


def test_on_tensors_a_cascade_makes_one_trip_and_gives_the_kernels_scores(ctcf, cnn, own_cascade, device, monkeypatch):
    models, trips, travel = [ctcf, own_cascade, tfscan.bundled_model("SPI1"), cnn], [], BatchedEngine.on_device
    monkeypatch.setattr(BatchedEngine, "on_device", lambda *given: trips.append(given[0]) or travel(*given))
    on_tensors, kernels = Scorer(models, Hardware(device, 1), open_torch_engine), Scorer(models, CPU)
    ranked = GRID[kernels.scores(BASES, GRID)[0].argsort()]
    for starts in (np.r_[ranked[-8:], ranked[:8]], ranked[:2]):  # of the second, none passes
        np.testing.assert_allclose(on_tensors.scores(BASES, starts), kernels.scores(BASES, starts), atol=1e-3)
    assert len(trips) == 2 * len({model.networks[0] for model in models})


def test_the_value_makes_no_jump_at_the_gate(own_cascade):
    gate = own_cascade.card.gate
    screened, own = np.linspace(gate.start, gate.start + 2, 2001, dtype=np.float32), gate.start - 3
    scores = blended(screened, np.full_like(screened, own), gate)
    assert abs(np.diff(scores)).max() < 0.02
    assert (scores[0], scores[-1]) == pytest.approx((screened[0], (screened[-1] + own) / 2))
