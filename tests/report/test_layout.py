import itertools

from hypothesis import given
from hypothesis import strategies as st

from lrejax.report.layout import Box, Wire, lay_out

ENDS = st.tuples(st.integers(0, 11), st.integers(0, 11)).filter(lambda ends: ends[0] != ends[1])


@given(st.lists(ENDS, max_size=20))
def test_any_graph_gets_boxes_apart_and_square_wires_that_avoid_them(pairs):
    boxes = [Box(10, 30 + 5 * index, 8) for index in range(12)]
    wires = [Wire(boxes[top], boxes[bottom]) for top, bottom in pairs]
    width, height = lay_out(boxes, wires)
    assert all(box.left <= box.x <= width - box.right and 0 < box.y < height for box in boxes)
    for one, other in itertools.permutations(boxes, 2):
        assert one.y != other.y or one.x > other.x or one.x + one.right < other.x - other.left
    for wire in wires:
        assert (wire.points[0], wire.points[-1]) == ((wire.top.x, wire.top.y), (wire.bottom.x, wire.bottom.y))
        for (x, y), (next_x, next_y) in itertools.pairwise(wire.points):
            assert x == next_x or y == next_y
            for box in set(boxes) - {wire.top, wire.bottom}:
                across = min(x, next_x) < box.x + box.right and max(x, next_x) > box.x - box.left
                assert not (across and y < box.y + box.half_height and next_y > box.y - box.half_height)


def test_two_chains_come_out_straight_and_uncrossed():
    boxes = [Box(10, 40, 8) for _ in range(6)]
    wires = [Wire(boxes[top], boxes[bottom]) for top, bottom in ((0, 3), (1, 2), (3, 4), (2, 5))]
    lay_out(boxes, wires)
    assert boxes[0].x == boxes[3].x == boxes[4].x != boxes[1].x == boxes[2].x == boxes[5].x
