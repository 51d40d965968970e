"""Large input, each case in a process with a cap on memory; and Ctrl-C."""

import os
import signal
import subprocess
import sys
import time

import pytest

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="caps memory as Linux does")

PRELUDE = """
import io, resource, numpy as np, pandas as pd, pairstat as ps, pytest
resource.setrlimit(resource.RLIMIT_DATA, (2**30, 2**30))
rng = np.random.default_rng(0)

def orders(size, count):
    return ps.Rankings.from_orderings(np.argsort(rng.random((count, size)), axis=1))

def games(size, count):
    first = rng.integers(size, size=count)
    frame = pd.DataFrame({"a": first, "b": (first + rng.integers(1, size, count)) % size})
    return ps.Comparisons.from_frame(frame, pair=("a", "b"))

def refused(message="Too many"):
    return pytest.raises(ValueError, match=message)
"""
CASES = {
    "refusals": """
with refused("'cd'"): ps.ContinuumBS(orders(26, 5), normalizer="exact")
with refused("'cd'"): ps.RankingDistribution(np.zeros((64, 64)), normalizer="exact")
with refused(): ps.BabingtonSmith(orders(13, 5), normalizer="enumeration")
with refused(): ps.ContinuumBS(orders(30_000, 2))
with refused(): ps.Mallows(orders(30_000, 2))
with refused(): ps.RankingDistribution(np.zeros((3, 3))).sample(10**12)
with refused(): ps.GeneralIntrans(games(5, 50), dim=10**9)
with refused(): ps.read_preflib(io.StringIO("# NUMBER ALTERNATIVES: 999999999999\\n1: 1"))
with refused(): ps.read_preflib(io.StringIO("999999999999\\n1,a"))
with refused(): ps.Comparisons.from_matrix([[0, 1e300], [1, 0]])
with refused(): ps.BradleyTerry(games(5, 50)).fit().bootstrap(10**12)
with refused(): ps.BradleyTerry(games(5, 50)).fit_path(n_lams=10**12)
with refused(): ps.BradleyTerry(games(5, 50)).cross_validate(10**12)
with refused(): orders(20_000, 3).to_comparisons()
""",
    "huge counts": """
votes = ps.read_preflib(io.StringIO("# NUMBER ALTERNATIVES: 2\\n700000000000: 1, 2\\n300000000000: 2, 1"))
assert abs(ps.ContinuumBS(votes).fit(lam="cv").theta.iloc[0, 1] - np.log(7 / 3)) < 1e-6
assert len(ps.BradleyTerry(votes.to_comparisons()).fit(ridge="cv").bootstrap(10).params) == 10
""",
    "100,000 players": """
data = games(100_000, 400_000)
assert ps.intransitivity(data).n_cycles > 0
result = ps.BradleyTerry(data).fit(ridge=1)
assert "left out" in str(result.summary()) and result.abilities().shape[1] == 1
with refused("items="): result.win_matrix()
with refused(): result.bse
assert result.win_matrix(data.items[:3]).shape == (3, 3)
assert ps.GeneralIntrans(data, dim=2).fit(lam=50, ridge=1).converged
""",
    "25 items exactly": """
assert np.allclose(ps.RankingDistribution(np.zeros((25, 25)), normalizer="exact").pair_probabilities(), 0.5)
""",
    "300 items by sampling": """
assert ps.ContinuumBS(orders(300, 5_000)).fit(lam=150, precision=0.5).converged
""",
}
LONG = {
    "exact": "ps.ContinuumBS(orders(23, 200), normalizer='exact').fit",
    "enumeration": "ps.ContinuumBS(orders(12, 200), normalizer='enumeration').fit",
    "sampled": "ps.ContinuumBS(orders(200, 5_000)).fit",
    "low rank": "ps.GeneralIntrans(games(20_000, 500_000)).fit",
}


def started(code):
    environment = os.environ | {
        "OMP_NUM_THREADS": "2",
        "OPENBLAS_NUM_THREADS": "1",
        "ARROW_DEFAULT_MEMORY_POOL": "system",
    }
    command = [sys.executable, "-P", "-c", PRELUDE + code]
    return subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)


def finished(process, seconds):
    try:
        return process.communicate(timeout=seconds)[1]
    finally:
        process.kill()


@pytest.mark.parametrize("name", CASES)
def test_within_a_gibibyte(name):
    with started(CASES[name]) as process:
        assert (finished(process, 200), process.returncode) == ("", 0)


@pytest.mark.parametrize("name", LONG)
def test_ctrl_c_stops_a_long_fit(name):
    code = f"import signal; signal.signal(2, signal.default_int_handler); fit = {LONG[name]}; print(flush=True); fit()"
    with started(code) as process:
        process.stdout.readline()
        time.sleep(0.7)
        process.send_signal(signal.SIGINT)
        assert "KeyboardInterrupt" in finished(process, 10)
