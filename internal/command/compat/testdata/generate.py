"""Writes the synthetic rows in data/. Run it in this folder, and then make.sh."""

import math
import random

random.seed(1)


def line(label, values, first=1, zeros=False):
    entries = (f"{i}:{v:g}" for i, v in enumerate(values, first) if v or zeros)
    return " ".join([str(label), *entries]) + "\n"


def point(centre):
    """Four dense features around a centre, a constant one, and a sparse one."""
    dense = [round(random.gauss(c, 0.8), 2) for c in (*centre, 0, 0)]
    return dense + [0, 1, random.choice([0, 0, 0, 0.5])]


def classes(n, labels):
    centres = dict(zip(labels, [(-1, 0), (1, 0.5), (0, -1.5), (0, 2)]))
    chosen = labels + random.choices(labels, k=n - len(labels))
    return [(label, point(centres[label])) for label in chosen]


def curve(n):
    rows = [point((0, 0)) for _ in range(n)]
    return [(round(math.sin(2 * x[0]) + x[1] + random.gauss(0, 0.2), 3), x) for x in rows]


sets = {"two": classes(90, [-1, 1]), "binary": classes(90, [1, 0]), "four": classes(120, [7, -2, 30, 1]),
        "one": classes(35, [3]), "curve": curve(90)}
for name, rows in sets.items():
    for part, chosen in (("train", rows[:-30]), ("test", rows[-30:])):
        with open(f"data/{name}.{part}", "w") as out:
            out.writelines(line(*row) for row in chosen)

# A Laplace kernel, whose training rows are not in the order of their serial numbers.
rows = classes(36, [2, 1, 3])
train = rows[:24]
numbered = [(label, [serial] + [round(math.exp(-math.dist(x, z) / 2), 4) for _, z in train])
            for serial, (label, x) in enumerate(rows, 1)]
for part, chosen in (("train", numbered[23::-1]), ("test", numbered[24:])):
    with open(f"data/matrix.{part}", "w") as out:
        out.writelines(line(*row, first=0, zeros=True) for row in chosen)
