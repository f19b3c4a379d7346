"""Files to arrays and back. Nothing here knows of models."""

from os import PathLike

File = str | PathLike[str]
