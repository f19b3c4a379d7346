"""Read many stretches of an indexed FASTA in one call, without Python's lock."""

from typing import Any

import numpy as np
from numba import types, uint64

from tfscan.arrays import Bases, Ints
from tfscan.compiled import entry_point

BASES_PER_READ = 1 << 15
LONGEST_LINE_BREAK = 2
OUTSIDE = ord("N")
COMPLETE = -1

_pread: Any = types.ExternalFunction("pread", types.intp(types.intc, types.uintp, types.uintp, types.int64))


@entry_point
def read_stretches(descriptor: int, layouts: Ints, stretches: Ints, codes: Bases, out: Bases) -> int:
    """Fill `out` with the `codes` of the letters. Returns COMPLETE, or the place in the file where a read fell short.

    `layouts` has the numbers of each record's row in the index, and `stretches` a record's number, a start and an end.
    """
    raw, done = np.empty(min(len(out), BASES_PER_READ) * (1 + LONGEST_LINE_BREAK), np.uint8), 0
    for row in range(len(stretches)):
        record, start, end = stretches[row]
        length, offset, line_bases, line_bytes = layouts[record]
        own, done = out[done : done + end - start], done + end - start
        if start < 0 or end > length:
            own[:] = codes[OUTSIDE]
        for first in range(max(start, 0), min(end, length), BASES_PER_READ):
            last, line_break = min(first + BASES_PER_READ, end, length) - 1, line_bytes - line_bases
            first_byte = first + first // line_bases * line_break
            size = last + last // line_bases * line_break + 1 - first_byte
            found = _pread(np.int32(descriptor), raw.ctypes.data, uint64(size), offset + first_byte)
            if found != size:
                return int(offset + first_byte + max(found, 0))
            source, target, in_line = 0, first - start, line_bases - first % line_bases
            while source < size:
                count = min(in_line, size - source)
                for at in range(count):
                    own[uint64(target + at)] = codes[raw[uint64(source + at)]]
                source, target, in_line = source + count + line_break, target + count, line_bases
    return COMPLETE
