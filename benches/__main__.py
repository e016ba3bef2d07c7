"""Measures emocause beside other ways to do its job, and prints the tables of docs/performance.md."""

import argparse
import signal
import sys
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TypeVar

from benches import compare, turns, wide
from benches.machine import Machine
from benches.measures import Measures, Sizes
from benches.turns import ROOT

FULL = Sizes(rounds=3, turns=2000, pairs=40, crowd=100_000, idle_seconds=5)
QUICK = Sizes(rounds=1, turns=500, pairs=10, crowd=2000, idle_seconds=2)

Named = TypeVar("Named", compare.Row, wide.Case)


def chosen(rows: list[Named], only: str | None) -> list[Named]:
    names = [row.name for row in rows]
    wanted = only.split(",") if only else names
    if unknown := set(wanted) - set(names):
        raise SystemExit(f"there is no row {', '.join(sorted(unknown))}; the rows are {', '.join(names)}")
    return [row for row in rows if row.name in wanted]


def main() -> None:
    parser = argparse.ArgumentParser("scripts/bench", description=__doc__)
    parser.add_argument("--wide", action="store_true", help="time each feature at two sizes instead")
    parser.add_argument("--only", metavar="ROW,...", help="the rows to measure, by the names in the first column")
    parser.add_argument("--quick", action="store_true", help="one round on small inputs, for a rough look")
    parser.add_argument("--rounds", metavar="N", type=int, help=f"how often each figure is measured [{FULL.rounds}]")
    parser.add_argument("--data", metavar="FILE", type=Path, help="labelled JSON Lines or a RECCON file [data/*.jsonl]")
    parser.add_argument(
        "--binary", metavar="FILE", type=Path, default=ROOT / "target/release/emocause", help="another build"
    )
    options = parser.parse_args()

    # So that the broker and the services are stopped too.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))
    if options.data:
        dialogues = turns.read([options.data])
    else:
        dialogues = turns.lengthened(turns.read(sorted(ROOT.glob("data/*.jsonl"))))
    with ExitStack() as stack:
        machine = Machine(options.binary.resolve(), Path(stack.enter_context(TemporaryDirectory())))
        sizes = QUICK if options.quick else FULL
        measures = Measures(machine, dialogues, replace(sizes, rounds=options.rounds or sizes.rounds), stack)
        if options.wide:
            features = wide.Features(measures)
            table = wide.run(features, chosen(wide.cases(features), options.only), shrink=4 if options.quick else 1)
        else:
            table = compare.run(measures, chosen(compare.ROWS, options.only))
    print(f"{machine}. {table}")


main()
