"""Run each vignette, and write it with its output and figures to docs/vignettes."""

import contextlib
import io
import re
import shutil
from pathlib import Path

import matplotlib
from matplotlib import pyplot

ROOT = Path(__file__).resolve().parents[1]
PAGES = ROOT / "docs" / "vignettes"


def render(script: Path) -> str:
    parts, namespace, figures = [], {"__name__": "__main__"}, 0
    for cell in re.split(r"^# %%", script.read_text(encoding="utf-8"), flags=re.MULTILINE)[1:]:
        kind, _, body = cell.partition("\n")
        if "[markdown]" in kind:
            parts.append(re.sub(r"^# ?", "", body.strip(), flags=re.MULTILINE))
        elif body.strip() != "plt.show()":
            with contextlib.redirect_stdout(io.StringIO()) as printed:
                exec(compile(body, script.name, "exec"), namespace)
            parts.append(f"```python\n{body.strip()}\n```")
            parts += [f"```text\n{printed.getvalue().rstrip()}\n```"] * bool(printed.getvalue())
            for number in pyplot.get_fignums():
                figures += 1
                pyplot.figure(number).savefig(PAGES / (name := f"{script.stem}_{figures}.png"), dpi=90)
                parts.append(f"![The figure that the code above draws]({name})")
            pyplot.close("all")
    parts.append(f"*Generated from `vignettes/{script.name}`, which also runs as a script and opens as a notebook.*")
    return "\n\n".join(parts) + "\n"


if __name__ == "__main__":
    matplotlib.use("agg")
    shutil.rmtree(PAGES, ignore_errors=True)
    PAGES.mkdir(parents=True)
    for script in sorted(ROOT.glob("vignettes/*.py")):
        print(script.name, flush=True)
        (PAGES / f"{script.stem}.md").write_text(render(script), encoding="utf-8")
