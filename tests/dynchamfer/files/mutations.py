"""Damages small valid files at random. Each must give points or a ValueError, within limits.

`python -m tests.dynchamfer.files.mutations FIRST STOP` tries the mutations with those numbers.
"""

import re
import resource
import signal
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np

MOST_BYTES, MOST_SECONDS = 2 * 10**9, 10
_WORDS = b'0 -1 1e999 nan 99999999999999999999 4294967295 2147483647 x " , # [] null'.split()
_INTEGERS = (0, 1, 2**15, 2**31 - 1, 2**31, 2**32 - 1, 2**40, 2**63, 2**64 - 1)


def mutate(content, rng):
    content = bytearray(content)
    for _ in range(rng.choice([1, 1, 2, 8])):
        # Headers are at the start, and indexes often at the end.
        near = int(rng.integers(min(len(content), 400) + 1))
        at = rng.choice([near, len(content) - near, rng.integers(len(content) + 1)])
        size = int(rng.choice([1, 2, 4, 8]))
        match rng.integers(8):
            case 0:
                del content[at:]
            case 1:
                del content[at : at + size]
            case 2:
                content[at:at] = content[near : near + 8 * size]
            case 3 if numbers := list(re.finditer(rb"\d+", bytes(content))):
                number = numbers[int(len(numbers) * rng.random() ** 3)]
                content[number.start() : number.end()] = _WORDS[rng.integers(len(_WORDS))]
            case 4 | 5:
                value = _INTEGERS[rng.integers(len(_INTEGERS))] % 256**size
                content[at : at + size] = value.to_bytes(size, "little")
            case _:
                content[at : at + size] = rng.bytes(size)
    return content


def _work(first, stop, folder):
    """Prints each mutation before it is read and its outcome after, so that a death is traced."""
    import dynchamfer as dc
    from tests.dynchamfer.files.writers import MESHES, WRITERS, random_mesh

    names, valid = list(WRITERS), {}
    for name, write in WRITERS.items():
        write(folder / name, *random_mesh(np.random.default_rng(0), 4))
        dc.read_points(folder / name, sample=10)  # Imports and compiling are not on the clock.
        valid[name] = (folder / name).read_bytes()
    # torch and Arrow have by now reserved gigabytes that they do not use.
    reserved = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_AS, (reserved + MOST_BYTES,) * 2)
    for number in range(first, stop):
        name, rng = names[number % len(names)], np.random.default_rng(number)
        (folder / name).write_bytes(mutate(valid[name], rng))
        print(number, name, end=" ", flush=True)
        signal.alarm(MOST_SECONDS)
        try:
            points = dc.read_points(
                folder / name, sample=10 if name in MESHES and rng.random() < 0.5 else None
            )
            print("points" if points.ndim == 2 and np.isfinite(points).all() else "not finite")
        except ValueError:
            print("refused")
        except BaseException as error:
            print(repr(error)[:200])
        signal.alarm(0)


def run(first, stop):
    """The outcome of each mutation, by its number and file."""
    outcomes = {}
    while first < stop:
        with tempfile.TemporaryDirectory() as folder:
            command = [sys.executable, "-m", __spec__.name, str(first), str(stop), folder]
            done = subprocess.run(
                command,
                capture_output=True,
                text=True,
                errors="replace",
                cwd=Path(__file__).parents[3],
            )
        assert done.stdout, done.stderr
        for line in done.stdout.splitlines():
            number, name, outcome = line.split(" ", 2)
            outcomes[int(number), name] = outcome or f"died with status {done.returncode}"
        first = int(number) + 1
    return outcomes


def failures(outcomes):
    return {key: value for key, value in outcomes.items() if value not in ("points", "refused")}


if __name__ == "__main__":
    if len(sys.argv) > 3:
        _work(int(sys.argv[1]), int(sys.argv[2]), Path(sys.argv[3]))
    else:
        outcomes = run(int(sys.argv[1]), int(sys.argv[2]))
        for key, outcome in failures(outcomes).items():
            print(*key, outcome)
        print(dict(Counter(outcomes.values())))
        sys.exit(bool(failures(outcomes)))
