"""Which strokes make up which digit. A stroke is a box (top, left, bottom, right) and a weight of ink."""

import numpy as np


def one_digit(boxes: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """A mask of the heaviest stroke and those that belong with it."""
    chosen, share = np.arange(len(boxes)) == weight.argmax(), weight / weight.max()
    while True:
        low, high = boxes[chosen, :2].min(0), boxes[chosen, 2:].max(0)
        gap = np.maximum(boxes[:, :2] - high, low - boxes[:, 2:]).max(1) / (high - low).max()
        joining = ~chosen & (((gap < 0.1) & (share > 0.02)) | ((gap < 0.5) & (share > 0.15)))
        if not joining.any():
            return chosen
        chosen |= joining


def side_by_side(boxes: np.ndarray, weight: np.ndarray, at_edge: np.ndarray) -> list[np.ndarray]:
    """A mask for each digit of a number, from left to right. Empty if there are not several."""
    top, left, bottom, right = boxes.T
    main, share = weight.argmax(), weight / weight.max()
    size = (bottom - top)[share > 0.3].max()
    # The line runs through the heaviest stroke, and on through its tall neighbours if it slopes.
    line = np.arange(len(boxes)) == main
    tall = np.flatnonzero((bottom - top > 0.5 * size) & (share > 0.08) & (~at_edge | at_edge[main]))
    for stroke in tall[np.abs(left[tall] - left[main]).argsort()]:
        level = np.minimum(bottom[line], bottom[stroke]) - np.maximum(top[line], top[stroke])
        gap = np.maximum(left[line] - right[stroke], left[stroke] - right[line])
        line[stroke] |= ((level > 0.3 * size) & (gap < 3 * size)).any()

    # Strokes that stand above one another, or within one another, are one digit.
    spans: list[list[int]] = []
    owner = np.full(len(boxes), -1)
    for stroke in sorted(np.flatnonzero(line), key=lambda stroke: left[stroke] + right[stroke]):
        start, end = left[stroke], right[stroke]
        if not spans or _overlap(spans[-1], start, end) < 0.5:
            spans.append([start, end])
        spans[-1] = [min(start, spans[-1][0]), max(end, spans[-1][1])]
        owner[stroke] = len(spans) - 1
    # Two pieces that fit into one digit's width and all but touch are a broken 0 or 4.
    if len(spans) < 2 or (
        spans[-1][1] - spans[0][0] < 0.85 * size and spans[1][0] - spans[0][1] < 0.12 * size
    ):
        return []

    # A short stroke, such as the bar of a 5, goes to the digit that it lies nearest to.
    found = np.flatnonzero(line)
    for stroke in np.flatnonzero(~line & (share > 0.02)):
        gap = np.maximum(boxes[found, :2] - boxes[stroke, 2:], boxes[stroke, :2] - boxes[found, 2:]).max(1)
        if gap.min() < 0.25 * size:
            owner[stroke] = owner[found[gap.argmin()]]
    return [owner == digit for digit in range(len(spans))]


def _overlap(span: list[int], start: int, end: int) -> float:
    """As a share of the narrower of the two."""
    return (min(span[1], end) - max(span[0], start)) / min(span[1] - span[0], end - start)
