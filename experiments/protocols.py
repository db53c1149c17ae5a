"""Windows, query intervals and sample counts. docs/experiments.md says where each comes from."""

from typing import NamedTuple


class Protocol(NamedTuple):
    window: int
    interval: int
    samples: int


FIXED_A = {
    "text": Protocol(100, 20, 150),
    "shapenet": Protocol(100, 36, 150),
    "fashion-mnist": Protocol(500, 166, 200),
    "sift": Protocol(500, 166, 300),
    "generated": Protocol(200, 50, 150),
}

BOTH_SLIDE = {
    "text": Protocol(1_500, 20, 100),
    "shapenet": Protocol(1_500, 50, 100),
    "fashion-mnist": Protocol(3_500, 1_166, 100),
    "sift": Protocol(50_000, 16_666, 500),
    "generated": Protocol(5_000, 500, 100),
}
