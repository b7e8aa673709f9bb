"""Finding the rows with a high leverage."""

import numpy as np
import pytest

from optimizer.linear import leverage


@pytest.mark.parametrize("seed", range(20))
def test_leverages_are_the_diagonal_of_the_hat_matrix(seed):
    random = np.random.default_rng(seed)
    rows = int(random.choice([40, 400]))
    columns = random.standard_cauchy((8, rows))
    columns = np.vstack([columns, columns[0] + columns[1]])
    columns = (columns - columns.mean(axis=1, keepdims=True)) / columns.std(axis=1, keepdims=True)
    hat = (np.linalg.qr(np.vstack([np.ones(rows), columns[:8]]).T)[0] ** 2).sum(axis=1)
    found = {each.row: each.leverage for each in leverage.dominant_rows(columns)}
    assert found == pytest.approx({row: hat[row] for row in np.flatnonzero(hat > 0.8)})
