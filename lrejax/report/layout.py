"""Lays a graph out in rows from the top down, with square wires: Sugiyama's method."""

import functools
import itertools
import random
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from scipy.optimize import linprog
from scipy.sparse import coo_array

_GAP = 14.0  # between neighbours in a row
_TRACK = 8.0  # between level wires
_LEAD = 7.0  # the least straight wire above and below a row
_EFFORT = 6000  # orderings tried, times boxes


@dataclass(eq=False)
class Box:
    """It reaches `left`, `right` and `half_height` from its anchor (`x`, `y`), which the layout finds.

    The layout may mirror it, so that the wires at its side need not cross it. Wires of different bundles
    enter it `mouth` apart.
    """

    left: float = 0.0
    right: float = 0.0
    half_height: float = 0.0
    mouth: float = 0.0
    mirrored: bool = False
    row: int = 0
    x: float = 0.0
    y: float = 0.0


@dataclass(eq=False)
class Wire:
    """It runs down from `top` to `bottom`, unless that would close a loop: then the two are swapped.

    `weight` is its claim to be short, straight and uncrossed. `offsets` move its ends sideways from the
    anchors. Wires of one `bundle` may merge where they share an end. The layout finds its `points`.
    """

    top: Box
    bottom: Box
    weight: float = 1.0
    bundle: str = ""
    offsets: dict[Box, float] = field(default_factory=dict)
    points: list[tuple[float, float]] = field(default_factory=list)


@dataclass(eq=False)
class _Hop:
    """The part of a wire between two neighbouring rows."""

    wire: Wire
    top: Box
    bottom: Box
    track: int = 0

    @property
    def ends(self) -> tuple[float, float]:
        start, end = (box.x + self.wire.offsets.get(box, 0.0) for box in (self.top, self.bottom))
        return round(start), round(end)


def lay_out(boxes: Sequence[Box], wires: Sequence[Wire]) -> tuple[float, float]:
    """Places the boxes and routes the wires, the same way each time. Returns the width and the height."""
    _break_loops(wires)
    _assign_rows(boxes, wires)
    rows: list[list[Box]] = [[] for _ in range(1 + max(box.row for box in boxes))]
    for box in boxes:
        rows[box.row].append(box)
    hops: list[list[_Hop]] = [[] for _ in rows]

    @functools.cache
    def bend(bundle: str, destination: Box, row: int) -> Box:
        rows[row].append(Box(row=row))
        return rows[row][-1]

    for wire in wires:
        bends = [bend(wire.bundle, wire.bottom, row) for row in range(wire.top.row + 1, wire.bottom.row)]
        for top, bottom in itertools.pairwise([wire.top, *bends, wire.bottom]):
            hops[top.row].append(_Hop(wire, top, bottom))
    rows, every_hop = _Ordering(rows, hops).best(), list(itertools.chain(*hops))
    _spread(rows, every_hop)
    for box in boxes:
        _face_wires(box, [hop for hop in every_hop if box in (hop.top, hop.bottom)])
    _spread(rows, every_hop)
    return max(box.x + box.right for row in rows for box in row), _route(rows, hops)


def _break_loops(wires: Sequence[Wire]) -> None:
    below: dict[Box, set[Box]] = defaultdict(set)
    for wire in wires:
        reached, frontier = set(), {wire.bottom}
        while frontier:
            reached |= frontier
            frontier = {lower for box in frontier for lower in below[box]} - reached
        if wire.top in reached:
            wire.top, wire.bottom = wire.bottom, wire.top
        below[wire.top].add(wire.bottom)


def _minimise(costs: np.ndarray, limits: list[tuple[dict[int, float], float]]) -> np.ndarray:
    """The cheapest variables, none negative, for which each weighted sum is at least its limit."""
    if not limits:
        return np.zeros(len(costs))
    entries = [(row, column, -x) for row, (terms, _) in enumerate(limits) for column, x in terms.items()]
    row, column, value = zip(*entries, strict=True)
    matrix = coo_array((value, (row, column)), shape=(len(limits), len(costs)))
    return linprog(costs, matrix, [-least for _, least in limits], method="highs-ds").x


def _assign_rows(boxes: Sequence[Box], wires: Sequence[Wire]) -> None:
    index = {box: place for place, box in enumerate(boxes)}
    costs = np.full(len(boxes), 1e-4)
    for wire in wires:
        costs[index[wire.bottom]] += wire.weight
        costs[index[wire.top]] -= wire.weight
    limits = [({index[wire.bottom]: 1.0, index[wire.top]: -1.0}, 1.0) for wire in wires]
    for box, row in zip(boxes, _minimise(costs, limits), strict=True):
        box.row = round(row)


class _Ordering:
    """Searches for the order within each row that has the fewest crossings, by weight."""

    def __init__(self, rows: list[list[Box]], hops: list[list[_Hop]]) -> None:
        self.rows, self.hops = rows, hops
        self.place: dict[Box, int] = {}
        self.above: dict[Box, list[tuple[Box, float]]] = defaultdict(list)
        self.below: dict[Box, list[tuple[Box, float]]] = defaultdict(list)
        for hop in itertools.chain(*hops):
            self.above[hop.bottom].append((hop.top, hop.wire.weight))
            self.below[hop.top].append((hop.bottom, hop.wire.weight))

    def best(self) -> list[list[Box]]:
        chance, found = random.Random(0), []
        for _ in range(max(1, min(40, _EFFORT // sum(map(len, self.rows))))):
            for row in self.rows:
                self._number(row)
            for _ in range(3):
                self._sweep(self.rows, self.above)
                self._sweep(self.rows[::-1], self.below)
                self._swap_neighbours()
                found.append((self._crossings(), [list(row) for row in self.rows]))
            for row in self.rows:
                chance.shuffle(row)
        return min(found, key=lambda candidate: round(candidate[0], 6))[1]

    def _number(self, row: list[Box]) -> None:
        self.place.update({box: place for place, box in enumerate(row)})

    def _sweep(self, rows: list[list[Box]], pulls: dict[Box, list[tuple[Box, float]]]) -> None:
        def centre(box: Box) -> float:
            return sum(w * self.place[other] for other, w in pulls[box]) / sum(w for _, w in pulls[box])

        for row in rows:
            pulled = iter(sorted((box for box in row if pulls[box]), key=centre))
            row[:] = [next(pulled) if pulls[box] else box for box in row]
            self._number(row)

    def _tangle(self, left: Box, right: Box) -> float:
        return sum(
            first * second
            for side in (self.above, self.below)
            for (one, first), (other, second) in itertools.product(side[left], side[right])
            if self.place[one] > self.place[other]
        )

    def _swap_neighbours(self) -> None:
        for row in self.rows * 3:
            for place in range(len(row) - 1):
                left, right = row[place : place + 2]
                if self._tangle(right, left) < self._tangle(left, right):
                    row[place : place + 2] = right, left
                    self.place[left], self.place[right] = place + 1, place

    def _crossings(self) -> float:
        place = self.place
        return sum(
            one.wire.weight * other.wire.weight
            for level in self.hops
            for one, other in itertools.combinations(level, 2)
            if (place[one.top] - place[other.top]) * (place[one.bottom] - place[other.bottom]) < 0
        )


def _spread(rows: list[list[Box]], hops: list[_Hop]) -> None:
    """A linear programme: the least sideways run of the wires, with the boxes of a row kept apart."""
    index = {box: place for place, box in enumerate(itertools.chain(*rows))}
    limits = [({index[row[0]]: 1.0}, row[0].left) for row in rows if row]
    for left, right in itertools.chain(*map(itertools.pairwise, rows)):
        limits.append(({index[right]: 1.0, index[left]: -1.0}, round(left.right + _GAP + right.left)))
    for run, hop in enumerate(hops, len(index)):
        shift = hop.wire.offsets.get(hop.top, 0.0) - hop.wire.offsets.get(hop.bottom, 0.0)
        for sign in (1.0, -1.0):
            limits.append(({run: 1.0, index[hop.top]: -sign, index[hop.bottom]: sign}, sign * shift))
    # A wire had better bend at a fork than on its way, and least of all in the open.
    degree: dict[Box, int] = defaultdict(int)
    for hop in hops:
        degree[hop.top] += 1
        degree[hop.bottom] += 1
    weights = np.array([hop.wire.weight for hop in hops])
    weights *= [3 if degree[hop.top] == degree[hop.bottom] == 2 else 1 for hop in hops]
    weights *= [1 if hop.top.half_height or hop.bottom.half_height else 4 for hop in hops]
    # Weighting the short runs again, more heavily, straightens out small jogs.
    runs = np.full(len(hops), 100.0)
    for _ in range(3):
        solution = _minimise(
            np.concatenate([np.full(len(index), 1e-3), weights * (1 + 200 / (runs + 10))]), limits
        )
        runs = solution[len(index) :]
    for box, place in index.items():
        box.x = round(solution[place])


def _face_wires(box: Box, hops: list[_Hop]) -> None:
    beside = [hop for hop in hops if box in hop.wire.offsets]
    if sum(hop.top.x + hop.bottom.x - 2 * box.x for hop in beside) > 0:
        box.left, box.right, box.mirrored = box.right, box.left, True
        for hop in beside:
            hop.wire.offsets[box] *= -1
    if box.mouth:
        entering = sorted((h for h in hops if h.bottom is box and h not in beside), key=lambda h: h.top.x)
        bundles = list(dict.fromkeys(hop.wire.bundle for hop in entering))
        for hop in entering:
            hop.wire.offsets[box] = box.mouth * (bundles.index(hop.wire.bundle) - (len(bundles) - 1) / 2)


def _clash(upper: _Hop, lower: _Hop) -> float:
    """The cost of running one hop's level part above another's: crossings, or worse, a shared upright."""
    (start, end), (other_start, other_end) = upper.ends, lower.ends
    crossings = (min(start, end) < other_start < max(start, end)) + (
        min(other_start, other_end) < end < max(other_start, other_end)
    )
    return crossings + 10 * (abs(end - other_start) < 4)


def _assign_tracks(hops: list[_Hop]) -> int:
    waiting, placed = [hop for hop in hops if len(set(hop.ends)) > 1], list[_Hop]()
    while waiting:
        hop = min(waiting, key=lambda one: sum(max(_clash(one, x) - _clash(x, one), 0) for x in waiting))
        waiting.remove(hop)
        for other in placed:
            if min(hop.ends) < max(other.ends) + _TRACK and min(other.ends) < max(hop.ends) + _TRACK:
                joined = hop.wire.bundle == other.wire.bundle and (
                    hop.top is other.top or hop.bottom is other.bottom
                )
                hop.track = max(hop.track, other.track + (not joined))
        placed.append(hop)
    return max((hop.track for hop in placed), default=0)


def _route(rows: list[list[Box]], hops: list[list[_Hop]]) -> float:
    y = 0.0
    for row, level in zip(rows, hops, strict=True):
        half = max((box.half_height for box in row), default=0.0)
        for box in row:
            box.y = y + half
        first_track = y + 2 * half + _LEAD
        y = first_track + _TRACK * _assign_tracks(level) + _LEAD
        for hop in level:
            (start, end), track = hop.ends, first_track + _TRACK * hop.track
            hop.wire.points += [(start, hop.top.y)] * (hop.top is hop.wire.top)
            hop.wire.points += [(start, track), (end, track)] * (start != end)
    for hop in itertools.chain(*hops):
        hop.wire.points += [(hop.ends[1], hop.bottom.y)] * (hop.bottom is hop.wire.bottom)
    return y
