"""A planted vocabulary, saved as a user would hand it to `repcheck geometry`."""

import numpy as np

CONCEPTS = ["gender", "number", "tense"]
PAIRS, WIDTH = 12, 8


def save_planted(folder, names=CONCEPTS):
    """Write matrix.npy, words.txt and concepts/; return the matrix and the true directions."""
    rng = np.random.default_rng(0)
    basis = np.eye(WIDTH) + 0.5
    z = rng.normal(size=(2000, WIDTH))
    (folder / "concepts").mkdir()
    for index, name in enumerate(names):
        first = 2 * PAIRS * index + 2 * np.arange(PAIRS)
        z[first + 1] = z[first] + np.eye(WIDTH)[index] + 0.05 * rng.normal(size=(PAIRS, WIDTH))
        lines = "".join(f"w{row} w{row + 1}\n" for row in first)
        (folder / "concepts" / f"{name}.txt").write_text(lines, encoding="utf-8")
    matrix = z @ basis.T + 7
    np.save(folder / "matrix.npy", matrix)
    (folder / "words.txt").write_text("".join(f"w{row}\n" for row in range(len(z))))
    return matrix, basis.T[: len(names)]
