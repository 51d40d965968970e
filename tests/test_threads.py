"""Fits among the user's threads, forks and BLAS limits. Each case has a process of its own, since all are global."""

import os
import subprocess
import sys
import textwrap
import threading

import pytest
from threadpoolctl import threadpool_info

from pairstat._threads import run_all

needs_fork = pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
needs_shared_blas = pytest.mark.skipif(
    {
        (found["internal_api"], found.get("threading_layer"))
        for found in threadpool_info()
        if found["user_api"] == "blas"
    }
    != {("openblas", "pthreads")},
    reason="needs a BLAS with one limit for the process",
)

PRELUDE = '''
import atexit, os, signal, sys, threading
import numpy as np
from threadpoolctl import threadpool_info, threadpool_limits
import pairstat as ps
from pairstat._threads import run_all, serial_blas, thread_count

def blas():
    return {found["num_threads"] for found in threadpool_info() if found["user_api"] == "blas"}

def start_at(limit):
    """Sets a limit that no living thread controls, as at the start of a process."""
    in_thread(lambda: threadpool_limits(limit))

def in_thread(action):
    thread = threading.Thread(target=action)
    thread.start()
    thread.join()

def fit(count=30_000):
    orderings = np.argsort(np.random.default_rng(0).random((count, 20)), axis=1)[:, :6]
    return ps.PlackettLuce(ps.Rankings.from_orderings(orderings, unranked="absent")).fit()

class Paused:
    """A thread that stays in the middle of a fit until it is told to finish."""

    def __init__(self):
        self.inside = threading.Event()
        self.go_on = threading.Event()
        self.thread = threading.Thread(target=self.run, daemon=True)
        self.thread.start()
        self.inside.wait()

    def run(self):
        with serial_blas():
            self.inside.set()
            self.go_on.wait()

    def finish(self):
        self.go_on.set()
        self.thread.join()

def holds_in_child(check):
    child = os.fork()
    if child == 0:
        signal.alarm(30)
        os._exit(0 if check() else 1)
    return os.waitpid(child, 0)[1] == 0
'''


def run(script, **environment):
    inherited = {name: value for name, value in os.environ.items() if not name.endswith("_NUM_THREADS")}
    # Python 3.12 warns of every fork in a process that has threads.
    command = [sys.executable, "-W", "ignore::DeprecationWarning", "-c", PRELUDE + textwrap.dedent(script)]
    done = subprocess.run(command, env=inherited | environment, capture_output=True, text=True, timeout=120)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout.split()


@needs_shared_blas
def test_overlapping_fits_and_errors_leave_the_users_limit():
    run("""
        import itertools
        from concurrent.futures import ThreadPoolExecutor

        start_at(3)
        for order in itertools.permutations(range(3)):
            fits = [Paused() for _ in order]
            assert blas() == {1}
            for index in order:
                fits[index].finish()
            assert blas() == {3}

        # The pool's threads stay alive, and must not keep control of the limit.
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(fit, [200] * 40))
            assert blas() == {3}
            with threadpool_limits(2):
                assert blas() == {2}

        try:
            with serial_blas():
                raise KeyboardInterrupt
        except KeyboardInterrupt:
            assert blas() == {3}

        with serial_blas(5_000):
            assert blas() == {3}

        fit(200)
        in_thread(lambda: threadpool_limits(4))
        assert blas() == {4}
    """)


@needs_shared_blas
def test_a_limit_set_around_or_during_a_fit_holds():
    run("""
        start_at(3)
        with threadpool_limits(2):
            fit(200)
            in_thread(lambda: fit(200))
            in_thread(lambda: threadpool_limits(4))
            assert blas() == {2}
        assert blas() == {3}

        paused = Paused()
        with threadpool_limits(2):
            fit(200)
            assert blas() == {2}
        paused.finish()
        assert blas() == {3}

        paused = Paused()
        threadpool_limits(2)
        with serial_blas():
            paused.finish()
        assert blas() == {2}

        for limit in (4, 1):
            fit(200)
            paused = Paused()
            assert blas() == {1}
            threadpool_limits(limit)
            assert blas() == {limit}
            paused.finish()
            assert blas() == {limit}
    """)


def test_limits_that_belong_to_each_thread_are_put_back_in_each():
    run("""
        from types import SimpleNamespace
        from pairstat import _threads

        class Library(threading.local):
            internal_api = "mkl"
            num_threads = 3

            def set_num_threads(self, limit):
                self.num_threads = limit

        library = Library()
        _threads._no_libraries()
        _threads._blas = lambda: SimpleNamespace(lib_controllers=[library])
        with serial_blas():
            assert library.num_threads == 1
            paused = Paused()
        assert library.num_threads == 3
    """)


@needs_fork
@needs_shared_blas
def test_a_child_forked_during_a_fit_has_the_users_limit():
    run(
        """
        def is_sound():
            return blas() == {3} and fit().converged and blas() == {3}

        start_at(3)
        fit()
        paused = Paused()
        assert holds_in_child(is_sound)
        paused.finish()
        with serial_blas():
            assert holds_in_child(is_sound)
            assert blas() == {1}
        assert blas() == {3}
        """,
        OMP_NUM_THREADS="2",
    )


@needs_fork
def test_a_child_forked_during_a_cached_property_can_compute_it():
    run("""
        from pairstat._caching import cached_property

        parent = os.getpid()
        inside = threading.Event()

        class Slow:
            @cached_property
            def value(self):
                if os.getpid() == parent:
                    inside.set()
                    threading.Event().wait()
                return 7

        shared = Slow()
        threading.Thread(target=lambda: shared.value, daemon=True).start()
        inside.wait()
        assert holds_in_child(lambda: shared.value == Slow().value == 7)
    """)


@pytest.mark.parametrize("first", ["", "fit()"], ids=["first fit", "later fit"])
def test_a_fit_may_outlive_the_main_script(first):
    printed = run(f"""
        def outlive():
            threading.main_thread().join()
            print(fit().converged)

        {first}
        threading.Thread(target=outlive).start()
        atexit.register(lambda: print(fit().converged))
    """)
    assert printed == ["True", "True"]


@pytest.mark.skipif(sys.platform != "linux", reason="needs cgroups")
def test_the_thread_count_respects_a_quota_and_small_fits_do_not_ask():
    run("""
        import builtins, io

        fit(200)
        assert "joblib" not in sys.modules

        # A machine of 64 cores, and a container that may use three.
        quota = "/sys/fs/cgroup/cpu.max"
        real_open = open
        real_exists = os.path.exists
        reads = []

        def open_quota(path, *arguments, **options):
            if path != quota:
                return real_open(path, *arguments, **options)
            reads.append(path)
            return io.StringIO("300000 100000")

        builtins.open = open_quota
        os.path.exists = lambda path: path == quota or real_exists(path)
        os.cpu_count = lambda: 64
        os.sched_getaffinity = lambda process: set(range(64))
        assert thread_count() == 3
        n_reads = len(reads)
        run_all(abs, range(8), work=1e9)
        assert len(reads) == n_reads

        os.environ["OMP_NUM_THREADS"] = "5"
        assert thread_count() == 5
    """)


def test_pieces_run_at_once_and_a_helpers_error_reaches_the_caller(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    both = threading.Barrier(2, timeout=60)
    caller = threading.current_thread()

    def square(piece):
        both.wait()
        return piece**2

    def fail_in_helper(piece):
        both.wait()
        if threading.current_thread() is not caller:
            raise RuntimeError("in a helper")

    assert run_all(square, range(6), work=1e9) == [0, 1, 4, 9, 16, 25]
    with pytest.raises(RuntimeError, match="in a helper"):
        run_all(fail_in_helper, range(2), work=1e9)
