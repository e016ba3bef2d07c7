"""The side-by-side table: what each row measures, its goal, and the rounds in which the measurements take turns."""

import statistics
import sys
from collections.abc import Callable
from dataclasses import dataclass

from benches.measures import CROWD_HISTORY, Measures

HEAD = "| Row | emocause | Against | Result | Goal | Met |\n|---|---|---|---|---|---|"


@dataclass(frozen=True)
class Spread:
    samples: list[float]

    @property
    def median(self) -> float:
        return statistics.median(self.samples)

    def __format__(self, form: str) -> str:
        return f"{self.median:{form}} ({min(self.samples):{form}} to {max(self.samples):{form}})"


@dataclass(frozen=True)
class Row:
    name: str
    measures: list[str]
    # These three are templates over the figures.
    ours: str
    theirs: str
    result: str
    # Of the figures' medians.
    value: Callable[[dict[str, float]], float]
    goal: str = ""
    met: Callable[[float], bool] | None = None

    def line(self, figures: dict[str, Spread], **others: int) -> str:
        try:
            value = self.value({name: spread.median for name, spread in figures.items()})
        except KeyError:
            return f"| {self.name} | not measured | | | {self.goal} | |"
        cells = [cell.format(value, **figures, **others) for cell in (self.ours, self.theirs, self.result)]
        verdict = "" if self.met is None else "yes" if self.met(value) else "no"
        return f"| {' | '.join([self.name, *cells, self.goal, verdict])} |"


def ratio(name: str, ours: tuple[str, str], theirs: tuple[str, str], least: float | None = None) -> Row:
    """Each side is a measure and its template. A goal below 1 is shown as a share."""
    form = "{0:.0%}" if least and least < 1 else "{0:,.0f}×" if least and least >= 100 else "{0:.2f}×"
    goal = "" if least is None else f"{least:.0%}" if least < 1 else f"{least:g}×"
    met = None if least is None else lambda value: value >= least
    return Row(name, [ours[0], theirs[0]], ours[1], theirs[1], form, lambda it: it[ours[0]] / it[theirs[0]], goal, met)


ANALYZE = "analyze", "`analyze`: {analyze:,.0f} turns/s"
TWO_THREADS = "two_threads", "`analyze` on two threads: {two_threads:,.0f} turns/s"
SERVE = "serve", "`serve`: {serve:,.0f} turns/s"
API = "api", "`api` with 32 clients: {api:,.0f} turns/s"
BARE = "bare", "Our bare encoder: {bare:,.0f}"
CROWD = (
    "`serve` with {dialogues:,} dialogues of {history} turns: {crowd:,.0f} turns/s, "
    "{crowd_texts.median:.2f} texts encoded and {crowd_reads.median:.2f} read from disk for each, "
    "{crowd_memory.median:,.0f} MiB"
)
ROWS = [
    ratio("pairwise", ANALYZE, ("pairwise", "Pairwise RoBERTa-base with history: {pairwise:.2f}"), 500),
    ratio("quix", SERVE, ("quix", "Quix Streams with DistilRoBERTa, no causes: {quix:,.0f}"), 4),
    ratio("quix-xlmr", SERVE, ("quix_xlmr", "Quix Streams with XLM-R-base, no causes: {quix_xlmr:,.0f}"), 8),
    ratio("minilm", TWO_THREADS, ("minilm", "The stock MiniLM-L6 encoder alone: {minilm:,.0f}"), 1.5),
    ratio("serve", SERVE, BARE, 0.85),
    ratio("analyze", ANALYZE, BARE, 0.9),
    Row(
        "matrix",
        ["bare", "matrix"],
        "The encoder: {encoder:.1f} G multiply-adds/s",
        "The core's int8 matrix rate: {matrix:.1f}",
        "{0:.0%}",
        lambda it: it["encoder"] / it["matrix"],
        "60%",
        lambda share: share >= 0.6,
    ),
    Row(
        "latency",
        ["serve", "latency"],
        "`serve` at half its peak: p99 {serve_p99:.0f} ms, p50 {serve_p50.median:.0f}",
        "A bare relay: p99 {relay_p99:.0f} ms, p50 {relay_p50.median:.0f}",
        "{0:+.0f} ms",
        lambda it: it["serve_p99"] - it["relay_p99"],
        "+25 ms",
        lambda more: more <= 25,
    ),
    ratio("api", API, ANALYZE, 0.8),
    ratio("fastapi", API, ("fastapi", "FastAPI with XLM-R-base, no causes: {fastapi:,.0f}"), 8),
    Row(
        "chat",
        ["chat"],
        "`api` with one ten-turn chat: {chat:.1f} ms",
        "The model's own time for it",
        "{0:+.1f} ms",
        lambda it: it["chat_outside"],
        "+5 ms",
        lambda more: more <= 5,
    ),
    ratio("python", ("python", "The Python package, with dicts: {python:,.0f} turns/s"), ANALYZE, 0.9),
    ratio("frame", ("frame", "The Python package, with a frame: {frame:,.0f} turns/s"), ANALYZE, 0.9),
    ratio("threads", TWO_THREADS, ANALYZE, 1.7),
    ratio("crowd", ("crowd", CROWD), SERVE, 0.8),
    Row(
        "idle",
        ["idle"],
        "`serve`: {idle:.2f}% of a core",
        "",
        "{0:.2f}%",
        lambda it: it["idle"],
        "1%",
        lambda it: it < 1,
    ),
    ratio(
        "ceiling",
        ("ceiling", "`analyze` with no encoder: {ceiling:,.0f} turns/s; {ceiling_two:,.0f} on two threads"),
        ANALYZE,
    ),
    ratio("cache", ("cached", "Every other turn a canned line: {cached:,.0f} turns/s"), ANALYZE),
]


def run(measures: Measures, rows: list[Row]) -> str:
    sizes, samples = measures.sizes, measures.samples
    for number in range(1, sizes.rounds + 1):
        for name in dict.fromkeys(name for row in rows for name in row.measures):
            for figure, value in getattr(measures, name)().items():
                samples[figure].append(value)
                print(f"round {number}: {figure} {value:,.2f}", file=sys.stderr)
    figures = {name: Spread(values) for name, values in samples.items()}
    tokens = f" of {figures['tokens'].median} tokens on average" if "tokens" in figures else ""
    about = f"{len(measures.turns):,} unrepeated turns{tokens}; medians of {sizes.rounds} round(s), with their range."
    return "\n".join(
        [about, "", HEAD, *(row.line(figures, dialogues=sizes.crowd, history=CROWD_HISTORY) for row in rows)]
    )
