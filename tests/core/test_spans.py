import numpy as np

from tfscan.core import spans


def as_set(intervals):
    return {position for start, end in intervals for position in range(start, end)}


def test_span_logic_agrees_with_sets(random):
    for _ in range(300):
        raw, raw_holes = (np.sort(random.integers(0, 60, (random.integers(6), 2))) for _ in range(2))
        kept, holes = spans.merge(raw), spans.merge(raw_holes)
        members = as_set(raw)
        assert spans.positions(kept).tolist() == sorted(members)
        assert (kept[1:, 0] > kept[:-1, 1]).all()
        assert spans.total(kept) == len(members)
        assert as_set(spans.subtract(kept, holes)) == members - as_set(raw_holes)
        assert as_set(spans.clip(kept, 10, 30)) == members & set(range(10, 30))
        assert as_set(spans.coarsen(kept, 7)) == {position // 7 for position in members}
        assert as_set(spans.widen(kept, 1)) == {position + step for position in members for step in (-1, 0, 1)}
        assert [at for tile in spans.tiles(kept, 7) for at in spans.positions(tile)] == sorted(members)
        starts = np.arange(-2, 62)
        assert spans.cover(kept, starts, 3).tolist() == [{at, at + 1, at + 2} <= members for at in starts]
        assert spans.of_runs(np.isin(np.arange(60), list(members))).tolist() == kept.tolist()


def test_portions_hold_equal_numbers_of_positions():
    portions = spans.portions(np.array([[0, 2], [10, 15], [20, 22]]), 4)
    assert [each.tolist() for each in portions] == [[[0, 2], [10, 12]], [[12, 15], [20, 21]], [[21, 22]]]
    assert spans.portions(spans.NONE, 4) == []
