"""Times pairstat beside its peers, and then every feature alone. Prints Markdown tables."""

import argparse
import os
import platform
import re
import sys
from importlib.metadata import version

import features
import numpy as np
from races import RACES
from tables import heading, row
from timing import peak_mebibytes, shown, timed
from workloads import UnavailableError


def run_races(wanted, seed):
    """Returns whether all the answers agreed."""
    heading("Work", "pairstat", "Peak MiB", "Against", "Its time", "Ratio", "Aim", "Gap in answers")
    agreed = True
    for work, against, aim, build in RACES:
        if not re.search(wanted, work):
            continue
        try:
            race = build(np.random.default_rng(seed))
        except UnavailableError as error:
            row(work, f"skipped: {error}")
            continue
        (ours, answer), (theirs, other) = timed(race.ours), race.theirs()
        gap = race.gap(answer, other)
        agreed &= gap <= race.tolerance
        ratio, verdict = (
            f"{theirs / ours:.3g}×" if theirs < 1e3 * ours else f"{theirs / ours:,.0f}×",
            "" if gap <= race.tolerance else " DISAGREE",
        )
        row(
            work,
            shown(ours),
            f"{peak_mebibytes(race.ours):,.0f}",
            against,
            shown(theirs),
            ratio,
            f"{aim}×" if aim else "",
            f"{gap:.1g}{verdict}",
        )
    return agreed


def run_features(wanted, seed):
    heading("Call", "Input", "Time", "Peak MiB")
    for calls, kind, sizes in features.GROUPS:
        chosen = {name: call for name, call in calls.items() if re.search(wanted, name)}
        for size in sizes if chosen else []:
            given = kind(*size, np.random.default_rng(seed))
            for name, call in chosen.items():

                def job(call=call, given=given):
                    return call(given)

                row(f"`{name}`", given.size, shown(timed(job, 0.3)[0]), f"{peak_mebibytes(job):,.0f}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pattern", nargs="?", default="", help="run only the rows that match")
    parser.add_argument(
        "--seed", type=int, default=int(np.random.default_rng().integers(10**6)), help="fresh by default"
    )
    parser.add_argument("--only", choices=("races", "features"))
    options = parser.parse_args()
    versions = ", ".join(f"{name} {version(name)}" for name in ("numpy", "scipy", "pandas"))
    print(f"Seed {options.seed}; {os.cpu_count()} cores; Python {platform.python_version()}, {versions}")
    agreed = options.only == "features" or run_races(options.pattern, options.seed)
    if options.only != "races":
        run_features(options.pattern, options.seed)
    return 0 if agreed else "Some answers disagree."


if __name__ == "__main__":
    sys.exit(main())
