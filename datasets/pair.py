"""Two point sets, and what identifies them in a result."""

import hashlib
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dynchamfer.core.inputs import Points, as_floats, check_coordinates


def sha256(array: NDArray[Any]) -> str:
    return hashlib.sha256(np.ascontiguousarray(array).data).hexdigest()


@dataclass
class Pair:
    """`label` is the paper's name for the data only if these are the paper's own vectors."""

    label: str
    a: Points
    b: Points

    def __post_init__(self) -> None:
        self.a, self.b = as_floats(self.a, "A"), as_floats(self.b, "B")
        if self.a.ndim != 2 or self.a.shape[1:] != self.b.shape[1:]:
            raise ValueError(f"shapes {self.a.shape} and {self.b.shape} are not two sets of points")
        check_coordinates(self.a, "A")
        check_coordinates(self.b, "B")

    @cached_property
    def provenance(self) -> dict[str, str]:
        return {
            "label": self.label,
            "a_shape": "x".join(map(str, self.a.shape)),
            "b_shape": "x".join(map(str, self.b.shape)),
            "a_sha256": sha256(self.a)[:16],
            "b_sha256": sha256(self.b)[:16],
        }
