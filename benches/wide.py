"""Times each feature at a small size and at ten times that, to find what is slow or grows faster than its input."""

import csv
import json
import sys
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import cycle, islice
from pathlib import Path

from benches import api, avro, turns
from benches.measures import CANNED_LINES, Measures
from benches.turns import ROOT, Turn
from benches.vendors import VENDORS, Record

HEAD = "| Case | Unit | Small | Seconds | Ten times | Seconds | Growth | Units/s |\n|---|---|--:|--:|--:|--:|--:|--:|"
DIALOGUE_TURNS = 10
CATALOG: list[str | Path] = ["--catalog", ROOT / "benches/data/thread_catalog.toml"]
SECOND_DAY: list[str | Path] = ["--since", "2027-01-02T00:00:00Z", "--until", "2027-01-03T00:00:00Z"]
PRIVATE = " Card 4111 1111 1111 1111, ann@example.com, +1 (415) 555-0132, order 48211937 of 2027-01-31."


class Features:
    """Each method returns the seconds that so many units take, without the time to start."""

    def __init__(self, measures: Measures) -> None:
        self.measures, self.machine = measures, measures.machine
        self.lines = measures.turns[:CANNED_LINES]
        self.texts = [turn["text"] for dialogue in measures.dialogues for turn in dialogue]

    @cached_property
    def start(self) -> float:
        """From the start of `analyze` to its exit, for one turn."""
        return sorted(
            self.machine.seconds(self.machine.emocause("analyze", self.file(self.lines[:1]))) for _ in range(5)
        )[2]

    def file(self, records: Iterable[Record]) -> Path:
        return turns.write(self.machine.folder / "input.jsonl", records)

    def run(self, *arguments: str | Path) -> float:
        command = self.machine.emocause(*arguments)
        return self.machine.seconds(command) - self.start

    def canned(self, count: int) -> Iterable[Turn]:
        return turns.canned(count // DIALOGUE_TURNS, DIALOGUE_TURNS, self.lines)

    def output(self, form: str, count: int) -> float:
        return self.run("analyze", self.file(self.canned(count)), "--format", form)

    def words(self, count: int) -> float:
        words = islice(dict.fromkeys(" ".join(self.texts).split()), count)
        return self.run("analyze", self.file(turn | {"text": word} for turn, word in zip(self.canned(count), words)))

    def long_turns(self, words: int, model: str = "builtin") -> float:
        source = cycle(" ".join(self.texts).split())
        said = ({"dialogue_id": "1", "text": " ".join(islice(source, words // 5))} for _ in range(5))
        return self.run("analyze", self.file(said), "--model", ROOT / "models" / model)

    def kind(self, model: str, count: int) -> float:
        unrepeated = (turn for dialogue in self.measures.dialogues for turn in dialogue)
        return self.run("analyze", self.file(islice(unrepeated, count)), "--model", ROOT / "models" / model)

    def long_dialogue(self, count: int) -> float:
        return self.run("analyze", self.file(turns.canned(1, count, self.lines)))

    def masking(self, count: int) -> float:
        private = (turn | {"text": turn["text"] + PRIVATE} for turn in self.canned(count))
        return self.run("analyze", self.file(private), "--include-text")

    def csv_file(self, count: int) -> float:
        with (file := self.machine.folder / "input.csv").open("w") as out:
            writer = csv.DictWriter(out, avro.FIELDS)
            writer.writeheader()
            writer.writerows(self.canned(count))
        return self.run("analyze", file)

    def avro_file(self, codec: str, count: int) -> float:
        return self.run("analyze", avro.write(self.machine.folder / "input.avro", self.canned(count), codec))

    def mapping(self, name: str, count: int) -> float:
        return self.run("analyze", self.file(map(VENDORS[name], self.canned(count))), "--mapping", name)

    def reasons(self, options: list[str | Path], count: int) -> float:
        """Each event has a cause of its own, which must be encoded and grouped."""
        said = self.machine.output(self.machine.emocause("analyze", self.file(self.lines[:1]), "--all-pairs"))
        event = json.loads(said) | {"emotion": "anger", "role": "customer"}
        [cause] = event.pop("pairs")
        events = []
        for index, text in enumerate(islice(cycle(self.texts), count)):
            quote = " ".join(text.split()[:8])
            span = {"start": 0, "end": len(quote), "text": quote}
            own = {
                "event_id": str(index),
                "dialogue_id": str(index),
                "timestamp": f"2027-01-0{1 + index % 2}T12:00:00Z",
            }
            events.append(event | own | {"causes": [cause | {"span": span}]})
        return self.run("reasons", self.file(events), *options)

    def alerts(self, count: int) -> float:
        rules = ["name=upset", "name=press phrase=journalist", "name=waiting waiting=5m"]
        options = (f"--alert-rule={rule}" for rule in rules)
        return self.run("analyze", self.file(self.canned(count)), "--emit", "alerts,summaries", *options)

    def http(self, count: int) -> float:
        said = list(turns.canned(count // DIALOGUE_TURNS, DIALOGUE_TURNS, self.lines, at_once=1))
        with api.served(self.machine, "api") as server:
            return count / server.rate([said[at : at + DIALOGUE_TURNS] for at in range(0, count, DIALOGUE_TURNS)])

    def python(self, form: str, count: int) -> float:
        return count / self.measures.packaged(self.file(self.canned(count)), form) - self.start

    def evaluation(self, dialogues: int) -> float:
        labelled = (ROOT / "data/written_train.jsonl").read_text().splitlines()
        return self.run("eval", self.file(map(json.loads, labelled[:dialogues])))

    def serve(self, options: list[str], count: int) -> float:
        with self.measures.topics().served("serve", *options) as service:
            return count / service.rate(self.canned(count))

    def avro_topics(self, count: int) -> float:
        with avro.registry() as url:
            options = "--schema-registry", url, "--output-format", "avro"
            with self.measures.topics().served("serve", *options, serialise=avro.framed) as service:
                return count / service.rate(self.canned(count))

    def restore(self, dialogues: int) -> float:
        """From the start of a new process to its first events on every partition, start-up included."""
        topics = self.measures.topics()
        with topics.served("serve") as service:
            service.rate(turns.canned(dialogues, 1, self.lines))
        started = time.perf_counter()
        with topics.served("serve"):
            return time.perf_counter() - started


@dataclass(frozen=True)
class Case:
    name: str
    unit: str
    small: int
    seconds: Callable[[int], float]


def cases(features: Features) -> list[Case]:
    canned = "canned turns", 2000
    return [
        Case("one-word-turns", "turns", 500, features.words),
        Case("long-turns", "words in five turns", 1000, features.long_turns),
        Case("pairwise", "turns", 20, partial(features.kind, "mutec-e2e")),
        Case("pairwise-long", "words in five turns", 300, partial(features.long_turns, model="mutec-e2e")),
        Case("clause", "turns", 200, partial(features.kind, "e2e-ecpe")),
        Case("clause-long", "words in five turns", 1000, partial(features.long_turns, model="e2e-ecpe")),
        Case("long-dialogue", "canned turns in one dialogue", 1000, features.long_dialogue),
        *(Case(f"{form}-out", *canned, partial(features.output, form)) for form in ("json", "csv", "text", "html")),
        Case("csv-in", *canned, features.csv_file),
        Case("avro-in", *canned, partial(features.avro_file, "null")),
        *(Case(f"avro-{codec}", *canned, partial(features.avro_file, codec)) for codec in ("snappy", "zstandard")),
        *(Case(name, *canned, partial(features.mapping, name)) for name in VENDORS),
        Case("masking", *canned, features.masking),
        Case("alerts", *canned, features.alerts),
        Case("reasons", "causes", 600, partial(features.reasons, [])),
        Case("reasons-catalog", "causes", 600, partial(features.reasons, CATALOG)),
        Case("reasons-trend", "causes", 600, partial(features.reasons, SECOND_DAY)),
        Case("api", *canned, features.http),
        *(Case(f"python-{form}", *canned, partial(features.python, form)) for form in ("dicts", "frame")),
        Case("eval", "dialogues", 40, features.evaluation),
        Case("serve", *canned, partial(features.serve, [])),
        Case("serve-keyed", *canned, partial(features.serve, ["--keyed"])),
        Case("serve-avro", *canned, features.avro_topics),
        Case("restore", "dialogues of one turn", 10_000, features.restore),
    ]


def run(features: Features, chosen: list[Case], shrink: int) -> str:
    lines = [f"`analyze` takes {features.start:.2f} s from its start to its first result.", "", HEAD]
    for case in chosen:
        size = case.small // shrink
        small, large = case.seconds(size), case.seconds(10 * size)
        times = (
            f"{size:,} | {small:.2f} | {10 * size:,} | {large:.2f} | {large / small:.1f}× | {10 * size / large:,.0f}"
        )
        lines.append(f"| {case.name} | {case.unit} | {times} |")
        print(lines[-1], file=sys.stderr)
    return "\n".join(lines)
