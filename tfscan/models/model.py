"""A model in memory: one head, and the networks that it reads. Models from one file share their networks."""

import hashlib
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Self

from msgspec.structs import asdict

from tfscan.core.arrays import Floats
from tfscan.models.card import Card, Head, MotifRecord
from tfscan.models.names import other_names
from tfscan.models.own_motif import OwnMotif, own_motif_of
from tfscan.networks.config import CASCADE, SharedSizes, Sizes
from tfscan.pwm.matrix import MATCH_PVALUE

# A joined matrix's logit where it has no match: finite, so that log-odds can be compared, and far below any threshold.
UNMATCHED_LOGIT = math.log(1e-4)


@dataclass(frozen=True, eq=False)
class TrainedNetwork:
    sizes: Sizes
    weights: Mapping[str, Floats] = field(repr=False)
    motifs: MotifRecord | None = None

    @cached_property
    def sha256(self) -> str:
        return hashlib.sha256(b"".join(self.weights[name].tobytes() for name in sorted(self.weights))).hexdigest()

    def only(self, outputs: Sequence[int]) -> "TrainedNetwork":
        """Return a shared network cut down to these outputs. Any other network is returned as it is."""
        if not isinstance(self.sizes, SharedSizes):
            return self
        chosen = {name: self.weights[name][list(outputs)] for name in self.sizes.by_output}
        return TrainedNetwork(replace(self.sizes, outputs=len(outputs)), {**self.weights, **chosen})


@dataclass(frozen=True, eq=False)
class Model:
    card: Card
    networks: Sequence[TrainedNetwork]  # in the order in which they score a window
    path: Path
    is_one_of_all: bool = False  # it was chosen by `all`, and not by its name
    is_bundled: bool = False
    matrix: OwnMotif | None = None  # the matrix that `--matrix` made the model from
    match_p: float = MATCH_PVALUE  # the largest p-value of a match to its own motif
    is_direct: bool = False  # it gives probability 0 to a window without a match

    @cached_property
    def own_motif(self) -> OwnMotif | None:
        return self.matrix or own_motif_of(self.card, self.is_bundled)

    @property
    def match_weight(self) -> float:
        return self.card.matrix.match_weight if self.card.matrix else 0

    @property
    def is_joined(self) -> bool:
        return self.match_weight > 0

    @property
    def is_lone_matrix(self) -> bool:
        return self.matrix is not None and not self.is_joined

    @property
    def needs_match(self) -> bool:
        """Whether only the windows with a match of its own motif are scored, as they are for a joined matrix too."""
        return self.is_direct or self.is_joined

    @classmethod
    def of_head(
        cls, head: Head, networks: Sequence[TrainedNetwork], path: Path, format_version: int, tfscan_version: str
    ) -> Self:
        """Make the model of one head. `networks` lists all of the file's networks, not only this head's."""
        *screens, last = head_networks = [networks[number] for number in head.networks]
        joint_sha256 = hashlib.sha256("".join(network.sha256 for network in head_networks).encode()).hexdigest()
        card = Card(
            **asdict(head),
            format_version=format_version,
            tfscan_version=tfscan_version,
            architecture=CASCADE if screens or head.output is not None else last.sizes.architecture,
            sizes=last.sizes,
            screen_sizes=screens[0].sizes if screens else None,
            weights_sha256=joint_sha256 if screens else last.sha256,
            motifs=last.motifs,
            also_called=other_names(head.factor),
        )
        return cls(card, head_networks, path)
