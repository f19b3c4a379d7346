"""motif-cnn in plain PyTorch: the definition that every fast path is tested against."""

from functools import cached_property
from typing import TYPE_CHECKING

import torch
from torch import Tensor, nn
from torch.nn import functional

from tfscan.motif_words.matrices import Matrices, tensor_shapes
from tfscan.networks.config import MotifCnnSizes
from tfscan.networks.network import Network

if TYPE_CHECKING:
    from tfscan.motif_words.sentences import Matcher


class MotifCnn(Network[MotifCnnSizes]):
    def __init__(self, sizes: MotifCnnSizes) -> None:
        super().__init__(sizes)
        self.dense = nn.Linear(sizes.flattened, sizes.dense)
        self.dropout = nn.Dropout(sizes.dropout)
        self.output = nn.Linear(sizes.dense, 1)
        for name, shape in tensor_shapes(sizes.matrices, sizes.widest).items():
            self.register_buffer(name, torch.zeros(shape))

    @cached_property
    def matcher(self) -> "Matcher":
        from tfscan.motif_words.sentences import Matcher  # the other networks run without its kernel

        return Matcher(Matrices.from_tensors(self.weights()))

    def vectors(self) -> Tensor:
        """Return the word vectors after dropout. One mask serves a whole batch, so training can fold them too."""
        vectors: Tensor = self.dropout(self.embedding.weight)
        return vectors

    def convolve(self, frames: Tensor) -> Tensor:
        """Turn (sentences, slots) words into (sentences, filters, positions) features."""
        features = functional.embedding(frames, self.vectors()).transpose(1, 2)
        for convolution, kernel in zip(self.convolutions, self.sizes.kernels, strict=True):
            features = convolution(functional.pad(features, margins(kernel)))
            features = functional.max_pool1d(features.relu(), self.sizes.pool)
        return features

    def classify(self, frames: Tensor) -> Tensor:
        logits: Tensor = self.output(self.dropout(self.dense(self.convolve(frames).flatten(1)).relu()))
        return logits[:, 0]

    def forward(self, windows: Tensor) -> Tensor:
        frames = self.matcher.of_rows(windows.cpu().numpy()).frames(self.sizes.slots, self.sizes.blank)
        return self.classify(torch.from_numpy(frames).to(windows.device).int())


def margins(kernel: int) -> tuple[int, int]:
    """Return how many zeros before and after a sentence keep its length through a convolution."""
    return kernel // 2, (kernel - 1) // 2
