"""The benchmark's data: real sets from this repository and from Debian, and seeded ones of any shape.

A source is a function that takes a number of rows and returns that many features and targets.
"""

import gzip
import os
import subprocess
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import scipy.sparse
from sklearn.datasets import dump_svmlight_file
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.preprocessing import normalize, scale

CACHE = Path(os.environ["MERCER_BENCH"])


@dataclass
class Part:
    """Rows in memory for a peer, and the arguments that give mercer the same rows."""

    x: object
    y: np.ndarray
    arguments: list


def save(x, y, stem, as_text):
    if as_text or scipy.sparse.issparse(x):
        dump_svmlight_file(x, y, f"{stem}.txt", zero_based=False)
        return Part(x, y, [f"{stem}.txt"])
    np.save(f"{stem}.npy", x)
    np.save(f"{stem}-y.npy", y)
    return Part(x, y, [f"{stem}.npy", "--target-file", f"{stem}-y.npy"])


def split(source, rows, folder, as_text):
    """Returns a training part of the given size, and a test part a quarter as large."""
    x, y = source(rows + rows // 4)
    parts = save(x[:rows], y[:rows], folder / "train", as_text), save(x[rows:], y[rows:], folder / "test", as_text)
    os.sync()  # so that no measurement waits for these files to reach the disk
    return parts


def shuffled(x, y, rows):
    order = np.random.default_rng(1).permutation(len(y))[:rows]
    return x[order], y[order]


def example(name, target):
    table = np.char.strip(np.loadtxt(f"examples/{name}", str, delimiter=",", skiprows=1), '"')
    return np.delete(table, target, 1).astype(float), table[:, target]


def labelled(name):
    def source(rows):
        x, y = example(name, -1)
        return shuffled(scale(x), np.unique(y, return_inverse=True)[1], rows)

    return source


def measured(name):
    def source(rows):
        x, y = example(name, -1)
        return shuffled(x, scale(y.astype(float)), rows)

    return source


def elevation(rows):
    degrees, metres = example("elevation.csv.gz", -1)
    lat, lon = np.radians(degrees).T
    x = np.c_[np.cos(lat) * np.cos(lon), np.cos(lat) * np.sin(lon), np.sin(lat)]
    return shuffled(x, scale(metres.astype(float)), rows)


def unpacked(package):
    folder = CACHE / package
    if not (folder / "usr").exists():
        folder.mkdir(exist_ok=True)
        subprocess.run(["apt-get", "download", "-qq", package], cwd=folder, check=True, capture_output=True)
        subprocess.run(["dpkg-deb", "--extract", next(folder.glob("*.deb")), folder], check=True)
    return folder / "usr/share"


def fashion(rows):
    """Fashion-MNIST, by Zalando Research."""
    folder = unpacked("dataset-fashion-mnist") / "datasets/fashion-mnist"
    pixels, labels = (
        np.frombuffer(gzip.decompress((folder / f"train-{name}-ubyte.gz").read_bytes())[start:], np.uint8)
        for name, start in (("images-idx3", 16), ("labels-idx1", 8))
    )
    return pixels.reshape(len(labels), -1)[:rows], labels[:rows].astype(int)


def projected(rows):
    """Fashion-MNIST under a random projection, as vectors of length 1."""
    pixels, labels = fashion(rows)
    return normalize(scale(pixels.astype(float), with_std=False) @ np.random.default_rng(1).normal(size=(784, 256))), labels


def quotations(rows):
    """The ten largest files of the fortune program, as tf-idf of words and pairs of words."""
    files = [f for f in (unpacked("fortunes") / "games/fortunes").iterdir() if not f.suffix]
    topics = [f.read_text("latin-1").split("\n%\n") for f in sorted(files, key=lambda f: -f.stat().st_size)[:10]]
    x = TfidfVectorizer(ngram_range=(1, 2)).fit_transform(text for topic in topics for text in topic)
    x, y = shuffled(x, np.repeat(range(10), [len(topic) for topic in topics]), rows)
    return x.sorted_indices(), y


def clusters(columns=20, classes=2, rare=None, binary=False):
    """Each class is a few overlapping clouds in up to 12 dimensions, turned into the given columns."""

    def source(rows):
        rng = np.random.default_rng(2)
        latent = min(columns, 12)
        centres = rng.normal(size=(classes, 4, latent)) * 3.5 / latent**0.5
        turn = rng.normal(size=(latent, columns))
        y = (rng.random(rows) < rare).astype(int) if rare else rng.integers(classes, size=rows)
        y[: 2 * classes] = np.arange(2 * classes) % classes
        points = centres[y, rng.integers(4, size=rows)] + rng.normal(size=(rows, latent))
        x = scale(points @ turn + rng.normal(size=(rows, columns)))
        return (x > 0.7 if binary else x).astype(np.float32), y

    return source


def surface(columns=8):
    """A smooth function of a few mixtures of the columns, with noise."""

    def source(rows):
        rng = np.random.default_rng(3)
        mix = rng.normal(size=(columns, 4)) / columns**0.5
        x = rng.normal(size=(rows, columns))
        a, b, c, d = (x @ mix).T
        return x, scale(np.sin(2 * a) + b * c / 2 + np.abs(d) + b + 0.2 * rng.normal(size=rows))

    return source


def terrain(rows):
    """Heights on the unit square: 300 waves, whose short ones make it rough, and noise."""
    rng = np.random.default_rng(5)
    waves, phases = rng.normal(size=(2, 300)) * 5 / np.abs(rng.normal(size=300)), rng.uniform(0, 2 * np.pi, 300)
    x = rng.random((rows, 2))
    heights = np.concatenate([np.cos((part @ waves + phases).astype(np.float32)).sum(1) for part in np.array_split(x, rows // 500 + 1)])
    return x, heights / 150**0.5 + 0.1 * rng.normal(size=rows)


def answers(rows):
    """Thirty questions of two to eight answers, with a 0/1 column for each answer. Some pairs of them act together."""
    rng = np.random.default_rng(6)
    counts = rng.integers(2, 9, 30)
    shares = [rng.dirichlet(np.full(count, 2)) for count in counts]
    effects, together = rng.normal(size=counts.sum()), rng.normal(size=(counts.sum(), 2))
    x = np.hstack([np.eye(len(p), dtype=np.float32)[rng.choice(len(p), rows, p=p)] for p in shares])
    leaning = scale(x @ effects) + 0.7 * scale(x @ together).prod(1) + 0.5 * rng.normal(size=rows)
    return x, (leaning > 0).astype(int)


def kernel_values(rows):
    """The Gaussian kernel between the clusters' rows and those of them that are trained on."""
    x, y = clusters()(rows)
    return rbf_kernel(x.astype(float), x[: rows * 4 // 5].astype(float), gamma=0.05), y


def words(rows):
    """60 of a million words a row, by Zipf's law. Each class has its own variant of some of them."""
    rng = np.random.default_rng(4)
    y = rng.integers(2, size=rows)
    ranks = np.exp(rng.uniform(0, np.log(999_990), (rows, 60))).astype(np.int32)
    ranks = np.where(rng.random(ranks.shape) < 0.15, ranks // 2 * 2 + y[:, None], ranks).astype(np.int32)
    starts = np.arange(0, ranks.size + 1, 60, dtype=np.int32)
    x = scipy.sparse.csr_matrix((np.log(2 + ranks.ravel()), ranks.ravel(), starts), (rows, 1_000_000))
    x.sum_duplicates()
    return normalize(x), y
