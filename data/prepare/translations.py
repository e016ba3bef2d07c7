"""Read the public sets of translated sentences, XED and Tatoeba."""

import gzip
import re
import zipfile
from collections.abc import Iterator
from pathlib import Path

from data.prepare.dialogues import Dialogue

# XED's numbers for the emotions that we share with it.
XED_EMOTIONS = {"1": "anger", "3": "disgust", "4": "fear", "5": "happiness", "6": "sadness"}


def xed_pairs(data: Path) -> Iterator[tuple[str, str]]:
    """Film lines in English and in another language."""
    for path in sorted((data / "xed").glob("pairs-*.txt.gz")):
        with gzip.open(path, "rt", encoding="utf-8") as file:
            for line in file:
                *_, english, other = line.rstrip("\n").split("\t")
                yield english.lstrip("- "), other.lstrip("- ")


def xed(data: Path) -> Iterator[Dialogue]:
    """Translated lines, with the label that people gave the English one where they gave it only one."""

    def rows(name: str) -> list[list[str]]:
        return [line.split("\t")[:2] for line in (data / "xed" / name).read_text(encoding="utf-8").splitlines()]

    labels = {_letters(text): XED_EMOTIONS.get(numbers) for text, numbers in rows("en-annotated.tsv")}
    labels |= {_letters(text): "neutral" for _, text in rows("neu_en.txt")}
    for english, other in xed_pairs(data):
        # Subtitles are aligned by their times, so a pair of unlike lengths is seldom a translation.
        is_aligned = len(english) >= 12 and 0.7 < len(other) / len(english) < 1.6
        if is_aligned and (emotion := labels.get(_letters(english))):
            # Many lines that were labelled upset hardly show it in writing, so they only lean that way.
            felt = {"emotion": emotion} if emotion in ("neutral", "happiness") else {"emotion": "neutral", "upset": 0.6}
            yield [{"text": other, "english": english, **felt}]


def tatoeba(data: Path) -> Iterator[str]:
    """Every sentence, in whichever language."""
    for language in ("deu", "fra", "nld", "spa"):
        with zipfile.ZipFile(data / "tatoeba" / f"{language}-eng.zip") as archive:
            name = next(name for name in archive.namelist() if Path(name).name == f"{language}.txt")
            for line in archive.read(name).decode().splitlines():
                yield from line.split("\t")[:2]


def _letters(text: str) -> str:
    return re.sub(r"\W", "", text.lower())
