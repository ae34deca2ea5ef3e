"""A kernel on strings: the spectrum kernel counts the three-letter words that two sequences share."""

from collections import Counter
from itertools import product

import numpy as np

import fastsmo

WORDS = ["".join(letters) for letters in product("ACGT", repeat=3)]


def spectrum(sequences: list[str]) -> np.ndarray:
    counts = [Counter(text[k : k + 3] for k in range(len(text) - 2)) for text in sequences]
    return np.array([[count[word] for word in WORDS] for count in counts])


def spectrum_kernel(first: list[str], second: list[str]) -> np.ndarray:
    """A kernel gets two collections of samples, of any kind, and returns a value for every pair."""
    return spectrum(first) @ spectrum(second).T


def make_sequences(n: int, rng: np.random.Generator) -> tuple[list[str], np.ndarray]:
    """Random DNA, where every second sequence has a motif planted in it."""
    letters = rng.choice(list("ACGT"), (n, 40))
    letters[1::2, 15:25] = list("TATAATGCGC")
    return ["".join(row) for row in letters], np.arange(n) % 2


if __name__ == "__main__":
    rng = np.random.default_rng(0)
    (train, y_train), (test, y_test) = make_sequences(300, rng), make_sequences(300, rng)
    model = fastsmo.SVCCV(kernel=spectrum_kernel).fit(train, y_train)
    print("chosen:", model.best_params_)
    print(f"held-out accuracy: {model.score(test, y_test):.3f}")
    print(model.kkt_)
