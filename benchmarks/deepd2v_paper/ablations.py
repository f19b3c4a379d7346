"""DeepD2V with one part taken out or changed. Each maps (batch, 200) bases to logits."""

from torch import Tensor, nn

from tfscan.engines.cpu.lstm_gradients import last_states
from tfscan.engines.torch.folded import FoldedDeepD2V
from tfscan.networks.config import DeepD2VSizes
from tfscan.networks.deepd2v import DeepD2V
from tfscan.networks.network import kmer_numbers
from tfscan.training.recipes import start_with_memories


class OneStrand(FoldedDeepD2V):
    """Reads the window as given, without its three variants."""

    @staticmethod
    def sentences(windows: Tensor, sizes: DeepD2VSizes) -> Tensor:
        return kmer_numbers(windows, sizes.k)[:, :: sizes.kmer_stride]

    def convolve(self, windows: Tensor) -> Tensor:
        return DeepD2V.convolve(self, windows)


class CnnOnly(FoldedDeepD2V):
    """Each filter's maximum stands in for the LSTM."""

    def __init__(self, sizes: DeepD2VSizes) -> None:
        super().__init__(sizes)
        del self.lstm
        self.dense = nn.Linear(sizes.filters[-1], sizes.dense)

    def recur(self, features: Tensor) -> Tensor:
        return features.amax(dim=1)


class FlatCnn(CnnOnly):
    """The dense layer reads every position."""

    def __init__(self, sizes: DeepD2VSizes) -> None:
        super().__init__(sizes)
        self.dense = nn.Linear(sizes.steps * sizes.filters[-1], sizes.dense)

    def recur(self, features: Tensor) -> Tensor:
        return features.flatten(1)


class LstmOnly(FoldedDeepD2V):
    """The LSTM reads the word vectors."""

    LONGEST_MEMORY = 400

    def __init__(self, sizes: DeepD2VSizes) -> None:
        super().__init__(sizes)
        del self.convolutions
        self.lstm = nn.LSTM(sizes.embedding, sizes.lstm, batch_first=True, bidirectional=True)

    def start(self) -> None:
        """With biases of zero, no gradient would get from the last states to a summit 100 steps away."""
        start_with_memories(self.lstm, self.LONGEST_MEMORY)

    def convolve(self, windows: Tensor) -> Tensor:
        return self.embedding(self.sentences(windows, self.sizes))

    def recur(self, features: Tensor) -> Tensor:
        return last_states(self.lstm, features)
