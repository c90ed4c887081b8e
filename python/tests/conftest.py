import numpy as np
import pandas as pd
import pytest


@pytest.fixture
def rows():
    """Three overlapping classes and a smooth quantity: X, labels, values, and new rows."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(150, 4))
    labels = np.array(["9", "10", "b"])[(X[:, :3] + 0.4 * rng.normal(size=(150, 3))).argmax(1)]
    return X, labels, 3 + np.sin(X[:, 0]) + X[:, 1] + 0.1 * rng.normal(size=150), rng.normal(size=(40, 4))


@pytest.fixture
def flats():
    """A table with text, truth values and gaps, whose rent depends on all three."""
    rng = np.random.default_rng(1)
    table = pd.DataFrame({"area": rng.uniform(20, 120, 200), "town": rng.choice(["Aa", "Bé", "C, D"], 200)})
    table["lift"] = rng.random(200) < 0.5
    rent = 10 * table["area"] + 300 * (table["town"] == "Bé") + 100 * table["lift"] + 10 * rng.normal(size=200)
    table["age"] = np.where(rng.random(200) < 0.1, np.nan, rng.uniform(0, 80, 200))
    return table, rent.rename("rent")
