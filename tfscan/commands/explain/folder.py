"""The files of an explanation, and those that an earlier one left."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import chain, count, takewhile
from pathlib import Path

from tfscan.formats.outputs import check_targets, earlier_figures, left_over, staged

TABLE = "importance.tsv"
OPTIONAL_FILES = ("meme", "stranded.bed")


class Folder:
    def __init__(self, path: Path, stem: str, inputs: Sequence[Path], force: bool) -> None:
        self._path, self.stem, self._inputs, self._force = path, stem, inputs, force
        self.check([TABLE])
        self._earlier = left_over(self._earlier_results(), inputs, force)

    def check(self, kinds: Iterable[str]) -> None:
        check_targets(list(map(self._file, kinds)), self._inputs, self._force)

    def write(self, contents: Mapping[str, bytes], table: Iterable[str]) -> dict[str, Path]:
        files = {kind: self._file(kind) for kind in [*contents, TABLE]}
        outdated = [path for path in self._earlier if path not in files.values()]
        with staged(list(files.values()), self._force, outdated) as drafts:
            for kind, content in contents.items():
                drafts[files[kind]].write_bytes(content)
            with drafts[files[TABLE]].open("w", encoding="utf-8") as file:
                file.writelines(table)
        return files

    def _file(self, kind: str) -> Path:
        return self._path / f"{self.stem}.{kind}"

    def _earlier_results(self) -> list[Path]:
        """Without the table, files of these names are someone else's."""
        table = self._file(TABLE)
        figures = (earlier_figures(table, [f"{self.stem}.{name}"]) for name in count(1))
        others = [*earlier_figures(table, [f"{self.stem}.motif"]), *map(self._file, OPTIONAL_FILES)]
        return [*chain.from_iterable(takewhile(bool, figures)), *others] if table.exists() else []
