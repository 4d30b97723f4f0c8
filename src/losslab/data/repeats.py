"""Finding samples that are copies of each other. A copy in the test split would be answered from memory."""

from collections.abc import Sequence

import numpy as np

BY_CHANCE = 0.25  # a row repeats by chance if independent columns would give this many equal rows
FEWEST = 10  # different rows; fewer could not fill three splits
USUAL_SHARE = 0.05  # a row of codes and counts that makes up more of the data is one of its usual cases


def fingerprints(columns: Sequence[np.ndarray]) -> np.ndarray:
    """For each row, a 64-bit number that only equal rows share."""
    state = np.zeros(len(columns[0]), np.uint64)
    for column in columns:
        state ^= np.nan_to_num(column + 0.0, copy=False, nan=np.inf).view(np.uint64)  # −0 becomes 0
        state ^= state >> 32
        state *= 0x9E3779B97F4A7C15
        state ^= state >> 29
    return state


def originals(keys: np.ndarray, columns: Sequence[np.ndarray] = ()) -> np.ndarray:
    """For each row, the first row that it is a copy of, which may be itself. Equal `keys` mark equal rows.

    With two yes/no `columns`, rows cannot help being equal. Such repeats are separate samples.
    """
    _, first, kind, counts = np.unique(keys, return_index=True, return_inverse=True, return_counts=True)
    repeated = np.flatnonzero((counts > 1) & (len(counts) >= FEWEST))
    usual = repeated[counts[repeated] > max(2, USUAL_SHARE * len(keys))]
    for column in columns:
        usual = usual[~(column[first[usual]] % 1 > 0)]
    repeated = np.setdiff1d(repeated, usual)
    expected = np.full(len(repeated), len(keys) if columns else 0, float)
    for column in columns:
        if not (expected >= BY_CHANCE).any():
            break
        ordered, values = np.sort(column), column[first[repeated]]
        equal = ordered.searchsorted(values, "right") - ordered.searchsorted(values)
        # A measurement is not common just because its own row was copied often.
        expected *= (equal - (values % 1 > 0) * (counts[repeated] - 1)) / len(keys)
    return np.where(np.isin(kind, repeated[expected < BY_CHANCE]), first[kind], np.arange(len(keys)))


def as_groups(firsts: np.ndarray, noun: str, notes: list[str]) -> np.ndarray | None:
    """The result of `originals` for the splitter: None if nothing is a copy."""
    if not (copies := np.count_nonzero(firsts != np.arange(len(firsts)))):
        return None
    notes.append(f"{copies:,} {noun} repeat earlier ones, and stay in the same split as those.")
    return firsts


def joined(firsts: np.ndarray, subjects: np.ndarray) -> np.ndarray:
    """Groups that hold both a subject's rows and their copies. A row whose subject is NaN has none."""
    from scipy.sparse import coo_array, csgraph

    _, first, subject = np.unique(subjects, return_index=True, return_inverse=True, equal_nan=False)
    rows = np.arange(len(firsts))
    ends = np.concatenate([rows, rows]), np.concatenate([firsts, first[subject]])
    return csgraph.connected_components(coo_array((np.ones(2 * len(rows)), ends), (len(rows),) * 2))[1]
