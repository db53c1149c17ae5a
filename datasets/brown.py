"""The Brown corpus (Francis and Kučera, 1964), embedded by all-MiniLM-L6-v2."""

import re
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from tqdm import tqdm

from datasets.sources import Folders, Unavailable, find

_MODEL, _BATCH = "Xenova/all-MiniLM-L6-v2", 64
_SPORT = "a(1[1-5]|3[89])"
# Patterns of the corpus's file names, which say a text's genre.
GENRES = {
    "press": f"(?!{_SPORT})[abc]..",
    "sport": _SPORT,
    "science": "j..",
    "hobbies": "e..",
    "romance": "p..",
    "religion": "d..",
    "government": "h..",
}

Vectors = NDArray[np.float32]


def locate(folders: Folders) -> Path:
    if (first := find(folders, "brown/ca01")) is None:
        raise Unavailable("Unpack NLTK's brown.zip into the DATA folder.")
    return first.parent


def sentences(corpus: Path, genre: str) -> list[str]:
    """Without the words' tags."""
    paths = [path for path in corpus.iterdir() if re.fullmatch(f"c{GENRES[genre]}", path.name)]
    texts = [path.read_text("ascii") for path in sorted(paths)]
    lines = [line.split() for text in texts for line in text.splitlines()]
    return [" ".join(word.rpartition("/")[0] for word in line) for line in lines if line]


@cache
def _model() -> tuple[Any, Any]:
    from huggingface_hub import hf_hub_download
    from onnxruntime import InferenceSession
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_file(hf_hub_download(_MODEL, "tokenizer.json"))
    tokenizer.padding = tokenizer.truncation = None
    return tokenizer.compile(), InferenceSession(hf_hub_download(_MODEL, "onnx/model.onnx"))


def token_vectors(texts: list[str], limits: list[int]) -> list[Vectors]:
    """For each text, a vector for each token up to its limit. Equal lengths need no padding."""
    tokenizer, network = _model()
    found: dict[int, Vectors] = {}
    tokens = [tokenizer.encode(text).ids[:most] for text, most in zip(texts, limits, strict=True)]
    lengths = np.array(list(map(len, tokens)))
    for length in tqdm(np.unique(lengths), "Embedding", leave=False, disable=None):
        (alike,) = (lengths == length).nonzero()
        for batch in np.array_split(alike, len(alike) // _BATCH + 1):
            ids = np.array([tokens[text] for text in batch], np.int64)
            given = {
                "input_ids": ids,
                "attention_mask": np.ones_like(ids),
                "token_type_ids": 0 * ids,
            }
            found |= dict(zip(batch, network.run(None, given)[0], strict=True))
    return [found[text] for text in range(len(texts))]
