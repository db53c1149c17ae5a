import os
import subprocess
import sys
import threading

import numba
import pytest

from dynchamfer.compiled import threads
from dynchamfer.compiled.cpu_quota import cpu_quota
from dynchamfer.compiled.threads import run_each, run_ranges, thread_count

needs_two = pytest.mark.skipif(threads.MOST_THREADS < 2, reason="needs two threads")


@pytest.fixture
def set_num_threads():
    before = numba.get_num_threads()
    yield numba.set_num_threads
    numba.set_num_threads(before)


def on_two_threads(work):
    both = threading.Barrier(2, timeout=60)
    return run_each(lambda _: (both.wait(), work())[1], range(2), 1.0)


@needs_two
def test_numbas_thread_count_is_followed_both_ways(set_num_threads):
    set_num_threads(1)
    assert run_ranges(lambda *span: span, 1000, 1.0) == [(0, 1000)]
    assert thread_count() == 1
    set_num_threads(2)
    assert len(set(on_two_threads(threading.get_ident))) == 2


def test_a_helper_has_its_callers_count_and_numbas_threads_stay_unlaunched():
    code = """
import multiprocessing, numba
from tests.dynchamfer.compiled.test_threads import on_two_threads, thread_count
print(*on_two_threads(thread_count), multiprocessing.get_start_method(allow_none=True))
numba.set_num_threads(2)
print(*on_two_threads(thread_count))
"""
    variables = os.environ | {"NUMBA_NUM_THREADS": "4"}
    output = subprocess.check_output([sys.executable, "-c", code], env=variables, text=True)
    assert output == "4 4 None\n2 2\n"


@needs_two
@pytest.mark.parametrize("failing", ["caller", "helper"])
def test_an_error_on_either_thread_is_raised_once_the_other_has_stopped(failing):
    caller, failed, finished = threading.get_ident(), threading.Event(), []

    def work():
        if (threading.get_ident() == caller) == (failing == "caller"):
            failed.set()
            raise KeyboardInterrupt
        failed.wait()
        threading.Event().wait(0.05)
        finished.append(True)

    with pytest.raises(KeyboardInterrupt):
        on_two_threads(work)
    assert finished == [True]


def test_calls_nest():
    def row(first):
        return run_each(lambda second: first * second, range(9), 1.0)

    assert run_each(row, range(9), 1.0) == [[x * y for y in range(9)] for x in range(9)]


@pytest.mark.parametrize(
    ("groups", "files", "cores"),
    [
        ("0::/", {"cpu.max": "150000 100000"}, 2),
        ("0::/", {"cpu.max": "max 100000"}, None),
        ("0::/a/b", {"a/b/cpu.max": "800000 100000", "a/cpu.max": "300000 100000"}, 3),
        ("2:cpu,cpuacct:/hidden", {"cpu/cpu.cfs_quota_us": "5", "cpu/cpu.cfs_period_us": "10"}, 1),
        ("1:cpu:/\n0::/", {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "10"}, None),
        (None, {}, None),
    ],
)
def test_a_containers_limit_is_read(tmp_path, groups, files, cores):
    contents = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    for name, text in (contents | ({"proc/self/cgroup": groups} if groups else {})).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    assert cpu_quota(tmp_path) == cores


@pytest.mark.parametrize(("given", "count"), [({}, "1"), ({"NUMBA_NUM_THREADS": "3"}, "3")])
def test_the_limit_binds_unless_a_count_is_given(given, count):
    code = (
        "from dynchamfer.compiled import cpu_quota; cpu_quota.cpu_quota = lambda: 1;"
        "from dynchamfer.compiled.threads import thread_count; print(thread_count())"
    )
    variables = {name: os.environ[name] for name in os.environ.keys() - {"NUMBA_NUM_THREADS"}}
    output = subprocess.check_output([sys.executable, "-c", code], env=variables | given, text=True)
    assert output.strip() == count
