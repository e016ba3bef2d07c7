"""Gather real text that has no labels, for the built-in model to learn its teacher's answers on.

Every turn is written as neutral, and the recipe ignores that label.
"""

import random
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from data.prepare import sources, translations
from data.prepare.dialogues import Dialogue, records

LABELS = Path(__file__).parent.parent / "labels"
# How many dialogues are drawn from each source.
DRAWN = {"ubuntu_irc": 7000, "convabuse": 2500, "civil_comments": 9000, "banking77": 7000, "multidogo": 15000}
TATOEBA_PAIRS = 70000
# A shorter sentence of Tatoeba's is a beginner's drill, such as "Tom is here."
SHORTEST_SENTENCE = 30


def _neutral(turns: Iterable[Mapping[str, object]]) -> Dialogue:
    return [{**turn, "emotion": "neutral"} for turn in turns]


def _drawn(dialogues: list[Dialogue], count: int) -> list[Dialogue]:
    return random.Random(1).sample(dialogues, min(count, len(dialogues)))


def rest_of(data: Path, source: str) -> list[Dialogue]:
    """Dialogues of a public source that have none of our labels."""
    labelled = {record["id"] for record in records(LABELS / f"{source}.jsonl")}
    texts = getattr(sources, source)(data)
    rest = [turns for key, turns in texts.items() if key not in labelled and all(turn["text"] for turn in turns)]
    return _drawn([_neutral(turns) for turns in rest], DRAWN[source])


def goemotions(data: Path) -> Iterator[Dialogue]:
    """Every comment, since the labelled source leaves out those whose emotion is none of ours."""
    for line in (data / "goemotions" / "train.tsv").read_text(encoding="utf-8").splitlines():
        yield _neutral([{"text": line.split("\t")[0]}])


def xed(data: Path) -> Iterator[Dialogue]:
    for english, other in translations.aligned_xed_pairs(data):
        yield _neutral([{"text": other, "english": english}])


def tatoeba(data: Path) -> list[Dialogue]:
    pairs = [pair for pair in translations.tatoeba_pairs(data) if len(pair[0]) >= SHORTEST_SENTENCE]
    return _drawn([_neutral([{"text": other, "english": english}]) for english, other in pairs], TATOEBA_PAIRS)
