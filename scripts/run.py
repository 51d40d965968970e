"""Set up a virtual environment in .venv, and run one task in it: python scripts/run.py TASK [ARGUMENTS]"""

import hashlib
import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
FOLDER = ROOT / ".venv"
PYTHON = FOLDER / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
# Each task's extra, and what Python runs.
TASKS = {
    "quickstart": ("plot", ["vignettes/getting_started.py"]),
    "test": ("test", ["-m", "pytest", "-n", "auto", "--maxprocesses", "4"]),
    "vignettes": ("plot", ["scripts/render_vignettes.py"]),
    "docs": ("dev", ["-m", "mkdocs", "build", "--strict"]),
    "benchmark": ("benchmark", ["benchmarks/speed.py"]),
}


def install(extra: str) -> None:
    """Build and install pairstat, unless the dependencies and the kernels are as they were."""
    sources = [ROOT / "pyproject.toml", ROOT / "setup.py", *sorted(ROOT.glob("pairstat/_kernels/*.p[xy][dx]"))]
    digest = hashlib.sha256(b"".join(source.read_bytes() for source in sources)).hexdigest()
    stamp, pip = FOLDER / "built", [PYTHON, "-m", "pip", "install", "--quiet", "--disable-pip-version-check"]
    if not PYTHON.exists():
        venv.create(FOLDER, with_pip=True)
    if not (stamp.exists() and stamp.read_text() == digest):
        print("Building pairstat in .venv, which takes a minute or so.", flush=True)
        subprocess.run([*pip, "--editable", "."], cwd=ROOT, check=True)
        stamp.write_text(digest)
    # The build above satisfies this name, so pip adds the extra's dependencies and nothing else.
    subprocess.run([*pip, f"pairstat[{extra}]"], check=True)


def main() -> int | str:
    if len(sys.argv) < 2 or sys.argv[1] not in TASKS:
        return f"Usage: python scripts/run.py {{{','.join(TASKS)}}} [ARGUMENTS]"
    extra, command = TASKS[sys.argv[1]]
    install(extra)
    return subprocess.run([PYTHON, *command, *sys.argv[2:]], cwd=ROOT, env=os.environ | {"PYTHONUTF8": "1"}).returncode


if __name__ == "__main__":
    sys.exit(main())
