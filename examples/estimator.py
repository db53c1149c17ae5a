"""An estimator of one's own: `--methods stratified,examples/estimator.py:distinct`."""

import numpy as np

from dynchamfer import TreeView


def distinct(view: TreeView, samples: int) -> float:
    """Horvitz and Thompson's estimator: a point counts once, however often it is drawn.

    Draws are free and only distinct points cost a call, so it draws more when one point hogs them.
    """
    draws = samples
    # Trial draws choose the count. Fresh ones then keep the estimate unbiased.
    while draws < 64 * samples and len(np.unique(view.draw(2 * draws))) <= samples:
        draws *= 2
    ids = np.unique(view.draw(draws))
    drawn_at_all = 1 - (1 - view.weights(ids)) ** draws
    return float(np.sum(view.measure(ids) / drawn_at_all))
