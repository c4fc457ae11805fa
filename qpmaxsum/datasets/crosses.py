"""Crosses whose middle and arms share one label, after an example of PyStruct's."""

import numpy as np

from qpmaxsum._arrays import FloatArray, IntArray
from qpmaxsum._checks import check_count


def make_crosses(
    n_images: int, size: int = 8, flips: int = 5, random_state: int | None = 0
) -> tuple[FloatArray, IntArray]:
    """Images of one cross of five pixels (label 1) on a background (0).

    A table on these two labels cannot describe the shape. One on hidden states can.

    Args:
        n_images: How many images to generate.
        size: Their height and width.
        flips: How many pixels of each image show the other label.
        random_state: The seed.

    Returns:
        The (n, size, size, 2) images, with the label that each pixel shows as one-hot features,
        and their (n, size, size) labels.
    """
    check_count("n_images", n_images)
    if size < 5 or not 0 <= flips <= size**2:
        raise ValueError(f"size must be at least 5, and flips at most its square: {size}, {flips}")
    random = np.random.default_rng(random_state)
    rows, columns = np.indices((size, size))[:, None] - random.integers(
        2, size - 2, (2, n_images, 1, 1)
    )
    labels = (abs(rows) + abs(columns) <= 1).astype(np.int64)
    flipped = random.permuted(np.tile(np.arange(size**2) < flips, (n_images, 1)), axis=1)
    return np.eye(2)[labels ^ flipped.reshape(labels.shape)], labels
