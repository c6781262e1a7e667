"""Add finished jobs to scores.json, and print the tables of docs/ablations.md.

A cell is the mean over seeds, then half their range, then in brackets their number.
"""

import argparse
import json
from collections.abc import Callable
from pathlib import Path
from statistics import mean

from tabulate import tabulate

SCORES = Path(__file__).with_name("scores.json")
Jobs = dict[str, dict]  # by "model/set/seed"


def collect(outputs: list[Path]) -> dict[str, Jobs]:
    """Equal time means little between machines, so each machine and time has its own jobs."""
    groups = json.loads(SCORES.read_text()) if SCORES.is_file() else {}
    for output in outputs:
        for path in output.glob("*/*/*/scores.json"):
            job = json.loads(path.read_text())
            title = f"{job.pop('minutes'):g} minutes on {job.pop('hardware')}"
            groups.setdefault(title, {})[path.parent.relative_to(output).as_posix()] = job
    SCORES.write_text(_by_line({title: _by_line(_dumped(jobs)) for title, jobs in groups.items()}))
    return groups


def _dumped(jobs: Jobs) -> dict[str, str]:
    return {name: json.dumps(job) for name, job in jobs.items()}


def _by_line(items: dict[str, str]) -> str:
    """A JSON object with a line an item, for short diffs."""
    lines = (f"{json.dumps(key)}: {text.strip()}" for key, text in sorted(items.items()))
    return "{\n" + ",\n".join(lines) + "\n}\n"


def table(jobs: Jobs, title: str, values: Callable[[dict], dict[str, float]]) -> str:
    cells: dict[str, dict[str, list[float]]] = {}
    for name, job in sorted(jobs.items()):
        model, footage, _ = name.split("/")
        for row, value in values(job).items():
            cells.setdefault(f"{model}: {row}", {}).setdefault(footage, []).append(value)
    sets = sorted({name.split("/")[1] for name in jobs})
    rows = [[row, *(_cell(own.get(name, [])) for name in sets)] for row, own in cells.items()]
    return tabulate(rows, [title, *sets], "github", disable_numparse=True)


def _cell(seeds: list[float]) -> str:
    if not seeds:
        return "-"
    spread = f" ± {(max(seeds) - min(seeds)) / 2:.1f}" * (len(seeds) > 1)
    return f"{mean(seeds):.1f}{spread} ({len(seeds)})"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("outputs", nargs="*", type=Path, help="run.py's --output folders")
    for title, jobs in collect(parser.parse_args().outputs).items():
        print(f"## {title}\n")
        for key in "AP50xs", "APc":
            print(table(jobs, key, lambda j, k=key: {r: s[k] for r, s in j["rows"].items()}), "\n")
        print(table(jobs, "%", lambda job: job["links"]), "\n")
        print(table(jobs, "last stage", lambda job: {"steps": job["steps"]}), "\n")


if __name__ == "__main__":
    main()
