"""Late interaction and the drift band, on real text. The vectors are kept in results/embeddings."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from joblib import Memory

import dynchamfer as dc
from benchmarks.harness import leaving_out
from benchmarks.many import late_interaction
from benchmarks.timing import Row, print_table
from datasets import brown
from datasets.brown import Vectors
from datasets.sources import Folders
from dynchamfer.replay.streams import reading_steps
from dynchamfer.static.drift import Windows, drift_band, held_out_rows

_RUNS, _FIXED, _STREAM, _WINDOW, _EVERY = 200, 4000, 4000, 1000, 16
_SHARES = (0.1, 0.15, 0.2, 0.3, 0.5)
_kept = Memory("results/embeddings", verbose=0).cache


@_kept
def _sentence_vectors(corpus: Path, genre: str, most: int) -> Vectors:
    texts = np.random.default_rng(0).permutation(brown.sentences(corpus, genre))[:most].tolist()
    return np.array([each.mean(axis=0) for each in brown.token_vectors(texts, [256] * len(texts))])


@_kept
def _passages(corpus: Path) -> list[Vectors]:
    """A query and 1,000 documents. The 128 leading axes stand in for ColBERT's learnt ones."""
    rng = np.random.default_rng(0)
    lines = [line for genre in brown.GENRES for line in brown.sentences(corpus, genre)]
    texts = [
        " ".join(lines[first : first + 60]) for first in rng.integers(len(lines) - 60, size=1001)
    ]
    passages = brown.token_vectors(texts, [32, *rng.integers(30, 301, 1000).tolist()])
    tokens = np.concatenate(passages)
    axes = np.linalg.eigh(tokens.T @ tokens).eigenvectors[:, -128:]
    return [passage @ axes for passage in passages]


def _drift_rows(corpus: Path) -> Iterator[Row]:
    """Each run splits the press anew. Another genre then fills a share of the last window."""
    press, rng = _sentence_vectors(corpus, "press", 9000), np.random.default_rng(0)
    others = {genre: _sentence_vectors(corpus, genre, _WINDOW) for genre in list(brown.GENRES)[1:]}
    stops = 1 + np.array(reading_steps(_STREAM, _WINDOW, _EVERY, ends=True))
    windows, calm = Windows(stops - _WINDOW, stops), 0
    found = {genre: dict.fromkeys(_SHARES, 0) for genre in others}
    for _ in range(_RUNS):
        fixed, rows = np.split(rng.permutation(press)[: _FIXED + _STREAM], [_FIXED])
        is_held = held_out_rows(_FIXED, _WINDOW, rng)
        index = dc.Index(fixed[~is_held], metric="cosine")
        held, stream = (index.nearest(each)[0] for each in (fixed[is_held], rows))
        calm += any(windows.means(stream) > drift_band(held, stream, windows, 0.05, rng))
        for genre, vectors in others.items():
            distances = index.nearest(vectors)[0]
            for share in _SHARES:
                count, mixed = round(share * _WINDOW), stream.copy()
                mixed[-1 - rng.permutation(_WINDOW)[:count]] = rng.permutation(distances)[:count]
                band = drift_band(held, mixed, windows, 0.05, rng)
                found[genre][share] += windows.means(mixed)[-1] > band[-1]
    for genre, counts in found.items():
        shares = {f"{share:.0%}": 100 * count / _RUNS for share, count in counts.items()}
        yield {"New genre": genre, "None": 100 * calm / _RUNS} | shares


def run(folders: Folders) -> None:
    with leaving_out("brown"):
        corpus = brown.locate(folders)
        query, *documents = _passages(corpus)
        print_table("Late interaction", [late_interaction("Tokens, 128-d", query, documents)])
        print_table(f"Runs that alarm, in % of {_RUNS}", _drift_rows(corpus))
