"""The exhaustive scan of runs of cell groups, on single variables and on pairs."""

from itertools import combinations, combinations_with_replacement

import numpy as np

from xi_widgets.core.stats.slices.evidence import LossSample
from xi_widgets.core.stats.slices.space import (
    FULL_RUN,
    GROUP_COUNT,
    RUN_MASKS,
    Rule,
    SearchSpace,
)
from xi_widgets.utils.arrays import Array, Floats, Ints
from xi_widgets.utils.parallel import map_threads

_RUN_MATRIX = RUN_MASKS.astype(np.float32)
_TABLES_PER_BATCH = 16
# Each table yields its best rule, and then the best of what that rule leaves.
_RULES_PER_TABLE = 2

type _TableResult = tuple[int, float, tuple[int, int]]


def count_pair_tables(codes: list[Ints], deviations: Floats, masses: Floats | None) -> Floats:
    """Return (2, variables, variables, groups, groups) sums of `deviations` and of `masses`.

    Only entries with the first variable before the second are set. Variables are packed two to a
    code, so that one pass over the rows fills four tables. `masses` of None count the rows.
    """
    # Rows at the lowest deviation, which are most rows for a 0/1 loss, need only be counted.
    base = deviations.min() if masses is None else 0.0
    order = np.argsort(deviations == base, stable=True)
    summands = deviations[deviations != base] - base, None if masses is None else masses[order]
    padded = [*codes, codes[0]][: len(codes) + len(codes) % 2]
    packed = [
        (a * GROUP_COUNT + b).take(order) for a, b in zip(padded[::2], padded[1::2], strict=True)
    ]
    tables = np.zeros((2, len(padded), len(padded), GROUP_COUNT, GROUP_COUNT))
    # (2 * GROUP_COUNT, GROUP_COUNT²): sums a packed code over its second or its first variable.
    unpack = np.vstack(
        [
            np.repeat(np.eye(GROUP_COUNT), GROUP_COUNT, axis=1),
            np.tile(np.eye(GROUP_COUNT), GROUP_COUNT),
        ]
    )

    def count_block(pair: tuple[int, int]) -> None:
        a, b = pair
        joint = (packed[a].astype(np.uint16) * GROUP_COUNT**2 + packed[b]).astype(np.intp)
        for table, values in zip(tables, summands, strict=True):
            indices = joint if values is None else joint[: len(values)]
            sums = np.bincount(indices, values, GROUP_COUNT**4).reshape(GROUP_COUNT**2, -1)
            block = (unpack @ sums @ unpack.T).reshape(2, GROUP_COUNT, 2, GROUP_COUNT)
            table[2 * a : 2 * a + 2, 2 * b : 2 * b + 2] = block.swapaxes(1, 2)

    map_threads(count_block, list(combinations_with_replacement(range(len(packed)), 2)), "Counting")
    tables[0] += base * tables[1]
    return tables


def scan_rules(space: SearchSpace, sample: LossSample) -> list[tuple[float, Rule]]:
    """Return the best rules of each variable and pair, with approximate evidence less cost."""
    indices, variables = list(space.variables), list(space.variables.values())
    groups, run_costs = zip(
        *(variable.group_cells(sample.deviations, sample.masses) for variable in variables),
        strict=True,
    )
    codes = [g.astype(np.uint8).take(v.codes) for g, v in zip(groups, variables, strict=True)]
    depth_costs = [space.compute_depth_cost(depth) for depth in (1, 2)]
    second_cost = max(depth_costs[1] - depth_costs[0], 0)
    # One more variable, with no valid condition, makes a single variable a pair.
    costs = np.vstack([*run_costs, np.full(len(RUN_MASKS), np.inf)]).astype(np.float32)
    costs += second_cost
    costs[:, FULL_RUN] = 0
    masses = None if sample.weights is None else sample.masses
    pairs = [(index, len(codes)) for index in range(len(codes))]
    tables = np.zeros((2, len(codes), GROUP_COUNT, GROUP_COUNT))
    for table, values in zip(tables, (sample.deviations, masses), strict=True):
        table[:, :, 0] = [np.bincount(each, values, GROUP_COUNT) for each in codes]
    if space.max_depth > 1 and len(codes) > 1:
        pairs += combinations(range(len(codes)), 2)
        first, second = np.triu_indices(len(codes), 1)
        pair_tables = count_pair_tables(codes, sample.deviations, masses)[:, first, second]
        tables = np.concatenate([tables, pair_tables], axis=1)
    pair_costs = costs[np.array(pairs)]

    results: dict[frozenset[tuple[int, int]], float] = {}
    pending = np.arange(len(pairs))
    for _ in range(_RULES_PER_TABLE):
        repeated = []
        for pair_index, score, runs in _scan_tables(tables, pair_costs, pending, sample):
            conditions = zip(pairs[pair_index], runs, strict=True)
            key = frozenset(condition for condition in conditions if condition[1] != FULL_RUN)
            score += second_cost - depth_costs[0]
            results.setdefault(key, score)
            if score > 0:
                tables[0, pair_index][np.ix_(*RUN_MASKS[list(runs)])] = 0
                repeated.append(pair_index)
        pending = np.array(repeated, dtype=np.intp)
    return [
        (score, {indices[v]: RUN_MASKS[run][groups[v]] for v, run in sorted(key)})
        for key, score in sorted(results.items(), key=lambda item: -item[1])
        if np.isfinite(score)
    ]


def _scan_tables(
    tables: Floats, costs: Array, indices: Ints, sample: LossSample
) -> list[_TableResult]:
    """Return each index with its table's best score, by Bernstein's formula, and pair of runs."""
    skew_term = max(sample.tail.skewness, 0) / 3

    def scan_batch(start: int) -> list[_TableResult]:
        batch = indices[start : start + _TABLES_PER_BATCH]
        sums, masses = tables[:, batch]
        terms = np.stack([sums, 2 * (masses + skew_term * sums)], dtype=np.float32)
        scores, denominators = _RUN_MATRIX @ terms @ _RUN_MATRIX.T
        np.maximum(scores, 0, out=scores)
        scores *= scores
        scores /= np.maximum(denominators, 1, out=denominators)
        scores -= costs[batch, 0, :, None]
        scores -= costs[batch, 1, None, :]
        scores[:, FULL_RUN, FULL_RUN] = -np.inf
        best = scores.reshape(len(batch), -1).argmax(axis=1).tolist()
        return [
            (index, float(table.flat[flat_index]), divmod(flat_index, len(RUN_MASKS)))
            for index, table, flat_index in zip(batch.tolist(), scores, best, strict=True)
        ]

    starts = range(0, len(indices), _TABLES_PER_BATCH)
    return [*results for results in map_threads(scan_batch, starts, "Searching")]
