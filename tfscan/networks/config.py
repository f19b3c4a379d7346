"""Each architecture's config and the shapes that follow from it. This module does not import torch."""

import math
from dataclasses import dataclass
from typing import ClassVar, TypeVar

from tfscan.core.dna import WINDOW
from tfscan.core.errors import UsageError
from tfscan.inputs.files import SHEET
from tfscan.motif_words.matrices import MOST_MATRICES, tensor_shapes

COMBINED = 4 * WINDOW  # a window, its complement, its reverse and its reverse complement
LARGEST_LAYER = 1024
LARGEST_K = 6
TABLE_STEPS = 256  # a first layer of tables is rounded to this many steps per unit
LARGEST_BIAS = 2**15  # bounds the bias of a shared network's first layer, in those steps
VECTORS = "embedding.weight"
GATES = "gate_starts"  # a shared network's tensor of the screen score at which each output's gate starts to open
SCREEN_GATE_WIDTH = 0.5

Shapes = dict[str, tuple[int, ...]]  # the tensors of a model file, named as in the PyTorch definition


@dataclass(frozen=True)
class DeepD2VSizes:
    """DeepD2V's config, with Table 1 of the paper as defaults. `filters` and `kernels` have an entry per block."""

    architecture: ClassVar[str] = "deepd2v"

    k: int = 3
    kmer_stride: int = 1
    embedding: int = 100
    filters: tuple[int, ...] = (16, 16, 16)
    kernels: tuple[int, ...] = (3, 3, 3)
    pool: int = 2
    lstm: int = 16
    dense: int = 32
    dropout: float = 0.1

    def __post_init__(self) -> None:
        _check_kmer_layers(self, {})
        if self.steps < 1:
            raise UsageError(
                f"These blocks leave nothing of a window's {self.words} k-mers for the LSTM. "
                "Use fewer blocks, narrower kernels, or a smaller pool or k-mer stride."
            )

    @property
    def vocabulary(self) -> int:
        return int(4**self.k)

    @property
    def words(self) -> int:
        """The number of k-mers in the combined strand."""
        return (COMBINED - self.k) // self.kmer_stride + 1

    @property
    def block_positions(self) -> list[int]:
        """The number of positions in the output of each block."""
        lengths = [self.words]
        for kernel in self.kernels:
            lengths.append((lengths[-1] - kernel + 1) // self.pool)
        return lengths[1:]

    @property
    def steps(self) -> int:
        """The number of positions that reach the LSTM."""
        return self.block_positions[-1]

    @property
    def widest_activation(self) -> int:
        """An upper bound on the number of values in one layer, for both strands of a window."""
        return 2 * self.words * max(*self.filters, self.lstm, self.kernels[0] // 2)

    def describe(self) -> str:
        return f"{self.k}-mers, filters {self.filters}, kernels {self.kernels}, LSTM {self.lstm}"

    def weight_shapes(self) -> Shapes:
        shapes = _common_shapes(self, 2 * self.lstm)
        for direction in ("l0", "l0_reverse"):
            shapes[f"lstm.weight_ih_{direction}"] = (4 * self.lstm, self.filters[-1])
            shapes[f"lstm.weight_hh_{direction}"] = (4 * self.lstm, self.lstm)
            shapes[f"lstm.bias_ih_{direction}"] = shapes[f"lstm.bias_hh_{direction}"] = (4 * self.lstm,)
        return shapes


@dataclass(frozen=True)
class TableSizes:
    """The config of a network whose first layer is lookup tables.

    At every base, a first-layer filter reads `kernels[0]` k-mers that lie `kmer_stride` apart.
    """

    architecture: ClassVar[str]
    derived: ClassVar[tuple[str, ...]] = ("table_step",)

    k: int = 3
    kmer_stride: int = 3
    embedding: int = 100
    filters: tuple[int, ...] = (32, 32)
    kernels: tuple[int, ...] = (8, 3)
    pool: int = 25
    dense: int = 32
    dropout: float = 0.1
    table_step: int = 1  # the tables' entries are multiples of so many steps

    def __post_init__(self) -> None:
        if (len(self.filters), len(self.kernels)) != (2, 2):
            raise UsageError(f"{self.architecture} has two convolutions: give two filter counts and two kernel widths.")
        _check_kmer_layers(self, {"outputs": SHEET.lines})
        if self.pools < self.kernels[1]:
            raise UsageError(
                f"The second kernel reads {self.kernels[1]} pools, but a window holds {max(self.pools, 0)}. "
                "Use narrower kernels, or a smaller pool or k-mer stride."
            )

    @property
    def vocabulary(self) -> int:
        return int(4**self.k)

    @property
    def positions(self) -> int:
        """The number of positions in a window at which a first-layer filter fits."""
        return WINDOW - self.k + 1 - (self.kernels[0] - 1) * self.kmer_stride

    @property
    def pools(self) -> int:
        return self.positions // self.pool

    @property
    def tap_offsets(self) -> list[int]:
        """The offsets of the k-mers that the first position reads. Positions in no pool are dropped from both ends."""
        return [self.positions % self.pool // 2 + tap * self.kmer_stride for tap in range(self.kernels[0])]

    @property
    def largest_entry(self) -> int:
        """The largest table entry, in steps, with which no sum overflows 16 bits."""
        return (2**15 - 1) // self.kernels[0] // self.table_step * self.table_step

    @property
    def widest_activation(self) -> int:
        """An upper bound on the number of values in one layer, for both strands of a window."""
        return 2 * self.positions * max(*self.filters, self.kernels[0])

    def describe(self) -> str:
        return (
            f"{self.k}-mers {self.kmer_stride} apart, filters {self.filters}, kernels {self.kernels}, pool {self.pool}"
        )


@dataclass(frozen=True)
class KmerCnnSizes(TableSizes):
    architecture: ClassVar[str] = "kmer-cnn"

    def weight_shapes(self) -> Shapes:
        return _common_shapes(self, 2 * sum(self.filters))


@dataclass(frozen=True)
class SharedSizes(TableSizes):
    architecture: ClassVar[str] = "shared"
    derived: ClassVar[tuple[str, ...]] = ("outputs", "table_step")
    by_output: ClassVar[tuple[str, ...]] = ("output.weight", "output.bias", "screen.weight", "screen.bias", GATES)

    embedding: int = 64
    filters: tuple[int, ...] = (320, 64)
    kernels: tuple[int, ...] = (8, 1)
    dense: int = 256
    outputs: int = 1

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.kernels[1] != 1:
            raise UsageError("The second kernel of a shared network reads one pool: give it a width of 1.")
        if self.positions % self.pool % 2:
            raise UsageError(
                f"Pools of {self.pool} leave an odd number of a window's {self.positions} positions over, so they "
                "would differ between the strands. Choose another --pool."
            )

    @property
    def taper(self) -> list[float]:
        """The weight of each pool. The outer two count half, as a site there belongs more to the next window."""
        return [0.5 if number in (0, self.pools - 1) else 1 for number in range(self.pools)]

    def describe(self) -> str:
        return f"shared: {super().describe()}, outputs {self.outputs}"

    def weight_shapes(self) -> Shapes:
        (first, second), dense, outputs = self.filters, self.dense, self.outputs
        layers = {
            "pairs": (second, 2 * second),
            "residual": (dense, dense),
            "output": (outputs, dense + first),
            "screen": (outputs, 2 * first),
        }
        shapes = _common_shapes(self, 2 * (first + second)) | {GATES: (outputs,)}
        for name, shape in layers.items():
            shapes |= {f"{name}.weight": shape, f"{name}.bias": shape[:1]}
        return shapes


@dataclass(frozen=True)
class MotifCnnSizes:
    """The config of motif-cnn. Its first four fields follow from the motif library and the training windows."""

    architecture: ClassVar[str] = "motif-cnn"
    derived: ClassVar[tuple[str, ...]] = ("matrices", "widest", "patterns", "positions")

    matrices: int = 1
    widest: int = 1  # the width of the widest matrix, in bases
    patterns: int = 1
    positions: int = 1  # in the output of the last block
    embedding: int = 200
    filters: tuple[int, ...] = (32, 32, 32)
    kernels: tuple[int, ...] = (3, 3, 3)
    pool: int = 2
    dense: int = 32
    dropout: float = 0.1

    def __post_init__(self) -> None:
        _check_layers(self, {"matrices": MOST_MATRICES, "patterns": MOST_MATRICES, "widest": WINDOW})
        if self.slots > LARGEST_LAYER:
            raise UsageError(
                f"These blocks need sentences of over {LARGEST_LAYER} words. Use fewer blocks, or a smaller pool."
            )

    @property
    def slots_per_position(self) -> int:
        return int(self.pool ** len(self.filters))

    @property
    def slots(self) -> int:
        """The number of words that the network reads."""
        return self.positions * self.slots_per_position

    @property
    def blank(self) -> int:
        """The word that pads a short sentence."""
        return self.patterns

    @property
    def vocabulary(self) -> int:
        return self.patterns + 1

    @property
    def flattened(self) -> int:
        return self.positions * self.filters[-1]

    @property
    def widest_activation(self) -> int:
        """An upper bound on the number of values in one layer, for both strands of a window."""
        return 2 * self.slots * max(*self.filters, self.kernels[0])

    def describe(self) -> str:
        return f"{self.slots} motif words, filters {self.filters}, kernels {self.kernels}, pool {self.pool}"

    def weight_shapes(self) -> Shapes:
        return _common_shapes(self, self.flattened) | tensor_shapes(self.matrices, self.widest)


KmerSizes = DeepD2VSizes | KmerCnnSizes | SharedSizes
Sizes = KmerSizes | MotifCnnSizes
OwnSizes = TypeVar("OwnSizes", bound=Sizes)
ARCHITECTURES: dict[str, type[Sizes]] = {
    "deepd2v": DeepD2VSizes,
    "kmer-cnn": KmerCnnSizes,
    "motif-cnn": MotifCnnSizes,
    "shared": SharedSizes,
}
CASCADE = "cascade"
# Each choice of --arch, and the networks that it takes.
NETWORKS = {CASCADE: ("kmer-cnn", "deepd2v"), **{name: (name,) for name in ARCHITECTURES if name != "shared"}}


@dataclass(frozen=True)
class Gate:
    """The gate between the two networks of a cascade.

    As the screen's score rises from `start` by `width`, the cascade's moves from that score to the mean of both.
    """

    start: float
    width: float
    share: float  # the share of unbound windows that passed the gate when it was set
    shift: float = 0.0  # added to the second network's score, to put it on the first's scale

    def __post_init__(self) -> None:
        if not (math.isfinite(self.start + self.shift) and 1e-3 <= self.width < math.inf and 0 <= self.share <= 1):
            raise UsageError(
                "A gate needs a finite start and shift, a width of 0.001 or more, and a share from 0 to 1."
            )


def _check_kmer_layers(sizes: DeepD2VSizes | TableSizes, own_limits: dict[str, int]) -> None:
    if not 1 <= sizes.k <= LARGEST_K:
        raise UsageError(f"The k-mer length must be from 1 to {LARGEST_K}, not {sizes.k}.")
    _check_layers(sizes, own_limits)


def _check_layers(sizes: Sizes | TableSizes, own_limits: dict[str, int]) -> None:
    if not sizes.filters or len(sizes.filters) != len(sizes.kernels):
        raise UsageError(
            f"Give a filter count and a kernel width for each block, not {len(sizes.filters)} "
            f"and {len(sizes.kernels)} of them."
        )
    if len(sizes.filters) > LARGEST_LAYER:
        raise UsageError(f"There can be at most {LARGEST_LAYER} blocks, not {len(sizes.filters):,}.")
    for name, size in vars(sizes).items():
        largest = own_limits.get(name, LARGEST_LAYER)
        for count in size if isinstance(size, tuple) else [size]:
            if name != "dropout" and not 1 <= count <= largest:
                raise UsageError(f"The size {name!r} must be from 1 to {largest}, not {count}.")
    if not 0 <= sizes.dropout < 1:
        raise UsageError(f"Dropout must be at least 0 and below 1, not {sizes.dropout}.")


def _common_shapes(sizes: Sizes, dense_inputs: int) -> Shapes:
    shapes: Shapes = {VECTORS: (sizes.vocabulary, sizes.embedding)}
    inputs = (sizes.embedding, *sizes.filters)
    for block, (filters, kernel) in enumerate(zip(sizes.filters, sizes.kernels, strict=True)):
        shapes[f"convolutions.{block}.weight"] = (filters, inputs[block], kernel)
        shapes[f"convolutions.{block}.bias"] = (filters,)
    return shapes | {
        "dense.weight": (sizes.dense, dense_inputs),
        "dense.bias": (sizes.dense,),
        "output.weight": (1, sizes.dense),
        "output.bias": (1,),
    }
