"""The measurements behind the side-by-side table. Each call takes one sample of one or more figures."""

import json
import os
import re
import statistics
import subprocess
import sys
import time
from collections import defaultdict
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from benches import api, hollow, kafka, turns
from benches.machine import Command, Machine, peer
from benches.turns import ROOT, Dialogue, Turn

Figures = dict[str, float]
Samples = dict[str, list[float]]

BUNDLE = Path(os.environ.get("EMOCAUSE_MODEL", ROOT / "models/builtin"))
CANNED_LINES = 20
# Each dialogue of the crowd has this many turns before any is timed.
CROWD_HISTORY = 4


@dataclass(frozen=True)
class Sizes:
    rounds: int
    turns: int
    pairs: int
    crowd: int
    idle_seconds: float


class Measures:
    def __init__(self, machine: Machine, dialogues: list[Dialogue], sizes: Sizes, stack: ExitStack) -> None:
        self.machine, self.dialogues, self.sizes, self.stack = machine, dialogues, sizes, stack
        self.turns = turns.first(sizes.turns, dialogues)
        self.file = turns.write(machine.folder / "turns.jsonl", self.turns)
        self.samples: Samples = defaultdict(list)

    @cached_property
    def broker(self) -> str:
        return self.stack.enter_context(kafka.broker())

    def topics(self) -> kafka.Topics:
        return kafka.Topics(self.machine, self.broker)

    def matrix(self) -> Figures:
        return {"matrix": float(self.machine.output(peer("matrix"))) / 1e9}

    def bare(self) -> Figures:
        said = self.machine.output(self.machine.emocause("bench", self.file, "--bare", "--rounds", "1"))
        tokens, rate = map(float, re.findall(r"([\d.]+) (?:tokens|turns/s)", said))
        network = json.loads((BUNDLE / "manifest.json").read_text())["network"]
        layers = network["depth"]["encoder_layers"] or network["encoder"]["num_hidden_layers"]
        width = network["encoder"]["hidden_size"]
        # A layer's int8 products: four squares in attention, and the two of its feed-forward block.
        multiply_adds = layers * width * (4 * width + 2 * network["depth"].get("feed_width", 4 * width))
        return {"bare": rate, "tokens": tokens, "encoder": rate * tokens * multiply_adds / 1e9}

    def analyze(self) -> Figures:
        return {"analyze": self.analysed(self.turns)}

    def two_threads(self) -> Figures:
        return {"two_threads": self.analysed(self.turns, threads=2)} if len(self.machine.cores) > 1 else {}

    def cached(self) -> Figures:
        mixed = [
            turn | {"text": self.turns[index % CANNED_LINES]["text"]} if index % 2 else turn
            for index, turn in enumerate(self.turns)
        ]
        return {"cached": self.analysed(mixed)}

    @cached_property
    def hollow(self) -> Path:
        return hollow.copy(BUNDLE, self.machine.folder / "hollow")

    def ceiling(self) -> Figures:
        """Ten times the turns, since they take a tenth of the time."""
        many = turns.first(10 * self.sizes.turns, self.dialogues)
        counts = {"ceiling": 1, "ceiling_two": min(2, len(self.machine.cores))}
        return {name: self.analysed(many, "--model", self.hollow, threads=count) for name, count in counts.items()}

    def analysed(self, some: list[Turn], *options: str | Path, threads: int = 1) -> float:
        file = turns.write(self.machine.folder / "analysed.jsonl", some)
        command = self.machine.emocause("analyze", file, *options, threads=threads)
        return len(some) / self.machine.seconds(command, threads)

    @cached_property
    def package(self) -> Command:
        """It is a release build of its own, so it is made only for the rows that need it."""
        subprocess.check_call([sys.executable, "-m", "pip", "install", "--quiet", ROOT / "python"], stdout=sys.stderr)
        return [sys.executable, "-m", "benches.package"]

    def packaged(self, file: Path, form: str) -> float:
        return float(self.machine.output([*self.package, file, form]))

    def python(self) -> Figures:
        return {"python": self.packaged(self.file, "dicts")}

    def frame(self) -> Figures:
        return {"frame": self.packaged(self.file, "frame")}

    def pairwise(self) -> Figures:
        return {"pairwise": float(self.machine.output(peer("pairwise", self.file, str(self.sizes.pairs))))}

    def serve(self) -> Figures:
        with self.topics().served("serve") as service:
            return {"serve": service.rate(self.turns)}

    def quix(self) -> Figures:
        with self.topics().served("quix", "distilroberta") as service:
            return {"quix": service.rate(self.turns)}

    def quix_xlmr(self) -> Figures:
        with self.topics().served("quix", "xlmr") as service:
            return {"quix_xlmr": service.rate(self.turns)}

    def minilm(self) -> Figures:
        return {"minilm": float(self.machine.output(peer("minilm", self.file), cores=2))}

    def api(self) -> Figures:
        return {"api": self.called("api")}

    def fastapi(self) -> Figures:
        return {"fastapi": self.called("web")}

    def called(self, by: str) -> float:
        with api.served(self.machine, by) as server:
            return server.rate(turns.whole(self.sizes.turns, self.dialogues))

    def chat(self) -> Figures:
        """Dialogues are joined and cut to make the chats, so that no text is repeated."""
        said = [turn | {"dialogue_id": "chat"} for dialogue in self.dialogues for turn in dialogue]
        numbered = [turn | {"turn_id": str(index)} for index, turn in enumerate(said[: self.sizes.turns // 2])]
        chats = [numbered[first : first + api.CHAT_TURNS] for first in range(0, len(numbered), api.CHAT_TURNS)]
        with api.served(self.machine, "api") as server:
            whole, outside = server.alone(chats)
        return {"chat": 1000 * whole, "chat_outside": 1000 * outside}

    def idle(self) -> Figures:
        with self.topics().served("serve") as service:
            # The last commits move past transaction markers.
            time.sleep(2)
            before = service.process.cpu_seconds()
            time.sleep(self.sizes.idle_seconds)
            return {"idle": 100 * (service.process.cpu_seconds() - before) / self.sizes.idle_seconds}

    def latency(self) -> Figures:
        figures: Figures = {}
        load = statistics.median(self.samples["serve"]) / 2
        for name in ("serve", "relay"):
            with self.topics().served(name) as service:
                percentiles = statistics.quantiles(service.latencies(self.turns, load), n=100)
            figures |= {f"{name}_p50": 1000 * percentiles[49], f"{name}_p99": 1000 * percentiles[98]}
        return figures

    def crowd(self) -> Figures:
        service, waves = self.crowded
        counters = {"crowd_texts": "cache_misses_total", "crowd_reads": "cache_disk_hits_total"}
        before, wave = {name: service.metric(counter) for name, counter in counters.items()}, waves.pop(0)
        figures = {"crowd": service.rate(wave), "crowd_memory": service.process.peak_mebibytes()}
        return figures | {name: (service.metric(counters[name]) - count) / len(wave) for name, count in before.items()}

    @cached_property
    def crowded(self) -> tuple[kafka.Service, list[list[Turn]]]:
        """A service that holds the crowd, and for each round the next turn of some of its dialogues.

        Encoding the whole crowd would take a quarter of an hour, so only the timed dialogues have text of their own.
        A real crowd would leave none of that in memory, so other text comes before and after it, to push it out.
        """
        rounds = self.sizes.rounds
        timed = [dialogue for dialogue in self.dialogues if len(dialogue) > CROWD_HISTORY]
        del timed[rounds * self.sizes.turns // (CROWD_HISTORY + 1) :]
        history = [turn for dialogue in timed for turn in dialogue[:CROWD_HISTORY]]
        service = self.stack.enter_context(self.topics().served("serve"))
        others = turns.first(self.sizes.crowd // 10, self.dialogues)
        before, after = (
            [
                turn | {"dialogue_id": f"{word}-{turn['dialogue_id']}", "text": f"{word}, {turn['text']}"}
                for turn in others
            ]
            for word in ("Well", "So")
        )
        service.rate([*before, *history, *after])
        service.rate(turns.canned(self.sizes.crowd, CROWD_HISTORY, self.turns[:CANNED_LINES], self.sizes.crowd))
        if service.metric("live_dialogues") < self.sizes.crowd:
            raise SystemExit("the crowd does not fit in the default --memory")
        return service, [[dialogue[CROWD_HISTORY] for dialogue in timed[first::rounds]] for first in range(rounds)]
