"""`python -m tests.interrupts TRACKER DIM COUNT [ORACLE]`: Ctrl-C at random times."""

import signal
import sys
from threading import Thread

import numpy as np

import dynchamfer as dc
from tests.fixtures import filled, true_value, value_of

SIZE = 2_000


def step(tracker, rng):
    """Mostly one move. Otherwise many changes, which take other kernels and use the threads."""
    count, choice = rng.integers(1, SIZE // 4), rng.random()
    if choice < 0.03:
        tracker.move(
            rng.choice(tracker.ids_a, count, replace=False), rng.random((count, tracker.dim))
        )
    elif choice < 0.1 and tracker.size_b > SIZE:
        tracker.delete_b(tracker.ids_b[:count])
    elif choice < 0.1:
        tracker.insert_b(rng.random((count, tracker.dim)))
    else:
        ids = tracker.ids_a if choice < 0.5 else tracker.ids_b
        tracker.move(rng.choice(ids), rng.random(tracker.dim))
    return tracker.value() if isinstance(tracker, dc.ExactChamfer) else tracker.estimate()


def main(kind, dim, count, oracle=None):
    rng, options = np.random.default_rng(0), {"oracle": oracle} if oracle else {}
    tracker = filled(getattr(dc, kind), *rng.random((2, SIZE, int(dim))), **options)
    for _ in range(100):
        step(tracker, rng)
    signal.signal(signal.SIGALRM, signal.default_int_handler)
    for _ in range(int(count)):
        try:
            signal.setitimer(signal.ITIMER_REAL, 10 ** rng.uniform(-4.5, -2))
            for _ in range(1_000):  # Python drops an interrupt that lands in a finalizer.
                step(tracker, rng)
        except KeyboardInterrupt:
            pass
        other = Thread(target=tracker.points, args=([],), daemon=True)
        other.start()
        other.join(30)
        assert not other.is_alive(), "the tracker is still locked"
        afresh = dc.chamfer_distance(tracker.points(tracker.ids_a), tracker.points(tracker.ids_b))
        np.testing.assert_allclose(value_of(tracker), afresh, rtol=1e-9)
    np.testing.assert_allclose(value_of(tracker), true_value(tracker), rtol=1e-9)


if __name__ == "__main__":
    main(*sys.argv[1:])
