"""Ways to learn from a fold. Each returns its scores for the validation and the test examples."""

from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from benchmarks.deepd2v_paper.folds import Fold
from benchmarks.deepd2v_paper.rivals import one_hot
from tfscan.datasets.examples import Examples, Labelled
from tfscan.engines.choice import open_engine
from tfscan.engines.hardware import choose_hardware
from tfscan.engines.torch.folded import FoldedDeepD2V
from tfscan.metrics.metrics import auroc
from tfscan.motif_words.word2vec import kmer_vectors
from tfscan.networks.config import DeepD2VSizes
from tfscan.networks.deepd2v import DeepD2V
from tfscan.training.fit import fit
from tfscan.training.recipes import PRESETS, PaperRecipe, start_with_xavier, trainable
from tfscan.training.vocabulary import prepare_words

CORPUS_WORDS = 2_000_000


class Outcome(NamedTuple):
    validation: Labelled
    test: Labelled
    curve: list[float]  # validation ROC AUC after each round


@dataclass(frozen=True)
class Product:
    """What `tfscan train` does, up to the calibration, which changes no rank."""

    arch: str
    preset: str

    def __call__(self, fold: Fold, random: np.random.Generator) -> Outcome:
        (sizes, make_recipe), hardware = PRESETS[self.arch][self.preset], choose_hardware("cpu", 1)
        recipe = make_recipe(fold.training, fold.pools, None, 1, random)
        sizes, fixed = prepare_words(fold.training.rows(), sizes, None, random)
        weights, history = fit(fold.validation, sizes, fixed, recipe, hardware, hardware.threads, random)
        engine = open_engine(sizes, weights, hardware)
        curve = [checkpoint.validation_auroc for checkpoint in history]
        return Outcome(fold.validation.scored(engine), fold.test.scored(engine), curve)


@dataclass(frozen=True)
class PaperTraining:
    """The paper's recipe for any network, with the settings that its Table 1 searches."""

    network: Callable[[Examples, np.random.Generator], nn.Module]
    optimiser: type[torch.optim.Optimizer] = torch.optim.Adam
    learning_rate: float = 1e-3
    batch: int = PaperRecipe.BATCH
    patience: int = PaperRecipe.EPOCHS  # epochs without gain that end the run

    def __call__(self, fold: Fold, random: np.random.Generator) -> Outcome:
        torch.manual_seed(int(random.integers(1 << 62)))
        network = self.network(fold.training, random)
        start_with_xavier(network)
        if hasattr(network, "start"):
            network.start()
        fused = {"fused": True} if self.optimiser is torch.optim.Adam else {}
        optimiser = self.optimiser(trainable(network), lr=self.learning_rate, **fused)
        rows, labels = torch.from_numpy(fold.training.rows()), torch.from_numpy(fold.training.labels()).float()
        curve = []
        while len(curve) < PaperRecipe.EPOCHS and (not curve or len(curve) - np.argmax(curve) <= self.patience):
            network.train()
            for batch in torch.randperm(len(rows)).split(self.batch):
                optimiser.zero_grad()
                functional.binary_cross_entropy_with_logits(network(rows[batch]), labels[batch]).backward()
                optimiser.step()
            curve.append(auroc(_scored(network, fold.validation)))
            if np.argmax(curve) == len(curve) - 1:
                best = deepcopy(network.state_dict())
        network.load_state_dict(best)
        return Outcome(_scored(network, fold.validation), _scored(network, fold.test), curve)


def rival(network: Callable[[], nn.Module], **settings: int) -> PaperTraining:
    return PaperTraining(lambda *_: network(), **settings)


def word2vec(kind: type[DeepD2V], sizes: DeepD2VSizes, training: Examples, random: np.random.Generator) -> np.ndarray:
    """The words go in as text: gensim takes whole numbers for ranks when it draws its negative samples."""
    sentences = kind.sentences(torch.from_numpy(random.permutation(training.rows())), sizes)
    corpus = sentences[: CORPUS_WORDS // sentences.shape[1]].numpy().astype(str).tolist()
    return kmer_vectors(corpus, sizes.vocabulary, sizes.embedding, int(random.integers(1 << 31)))


def one_hot_vectors(kind: type, sizes: DeepD2VSizes, training: Examples, random: np.random.Generator) -> np.ndarray:
    return np.eye(sizes.vocabulary)


def random_vectors(kind: type, sizes: DeepD2VSizes, training: Examples, random: np.random.Generator) -> np.ndarray:
    """As long as word2vec's, but they know nothing."""
    learned = word2vec(kind, sizes, training, random)
    return random.normal(0, learned.std(), learned.shape)


def deepd2v(kind: type[DeepD2V] = FoldedDeepD2V, vectors: Callable = word2vec, **changes: object) -> PaperTraining:
    """As the paper has it, with one logit for the strand given, but for the changes to Table 1's sizes."""
    sizes = DeepD2VSizes(**changes)

    def network(training: Examples, random: np.random.Generator) -> nn.Module:
        built = kind(sizes)
        built.embedding.weight.copy_(torch.from_numpy(vectors(kind, sizes, training, random)))
        return built

    return PaperTraining(network)


def gkm_svm(fold: Fold, random: np.random.Generator) -> Outcome:
    import gkmsvm  # only this method needs the benchmarks extra

    def letters(rows: np.ndarray) -> np.ndarray:
        return one_hot(torch.from_numpy(rows)).contiguous().numpy()

    gkmsvm.set_num_threads(1)
    training = fold.training
    model = gkmsvm.train_gkmsvm(letters(training.positives.rows()), letters(training.negatives.rows()), device="cpu")
    parts = (fold.validation, fold.test)
    return Outcome(*(Labelled(model(letters(part.rows())).ravel(), part.labels()) for part in parts), [])


@torch.no_grad()
def _scored(network: nn.Module, examples: Examples) -> Labelled:
    network.eval()
    batches = torch.from_numpy(examples.rows()).split(128)
    return Labelled(torch.cat([network(batch) for batch in batches]).numpy(), examples.labels())
