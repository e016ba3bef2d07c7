"""Write the files that the built-in model's recipes read into DIR/prepared.

Run it from the repository's root as `python3 -m data.prepare DIR`, where DIR holds the public data.
"""

import argparse
import random
from collections.abc import Iterator
from pathlib import Path

from data.prepare import sources, translations, variants
from data.prepare.dialogues import Dialogue, Turn, read, records, write

OWN = Path(__file__).parent.parent
# One dialogue in so many is held out to choose thresholds. Real text is scarce, so more of it is needed.
WRITTEN_HELD_OUT = 16
REAL_HELD_OUT = 6
WRITTEN_KINDS = ("chats", "posts", "signals", "feed")


def labelled(data: Path, source: str) -> Iterator[Dialogue]:
    """A public source's text, joined with our labels for it."""
    texts = getattr(sources, source)(data)
    for record in records(OWN / "labels" / f"{source}.jsonl"):
        turns = [dict(turn) | labels for turn, labels in zip(texts[record["id"]], record["turns"], strict=True)]
        for turn in turns:
            turn.setdefault("signals", [])
            # A report of a problem is what `reasons` groups, so its meaning is to be kept.
            if turn.get("upset"):
                turn["english"] = turn["text"]
            turn["causes"] = [
                {"turn": cause["turn"], "span": turns[cause["turn"]]["text"][cause["start"] : cause["end"]]}
                for cause in turn.get("causes", [])
            ]
        yield turns


def in_each_language(record: Turn) -> Iterator[Dialogue]:
    for text in record["text"].values():
        yield [record | {"text": text, "english": record["text"]["en"]}]


def split(dialogues: list[Dialogue], every: int) -> tuple[list[Dialogue], list[Dialogue]]:
    """For training and for validation."""
    return [turns for at, turns in enumerate(dialogues) if at % every], dialogues[::every]


def written(kind: str) -> tuple[list[Dialogue], list[Dialogue]]:
    """The files of one kind in all languages, split as above. Their turns were all labelled for signals."""
    train, validation = [], []
    for path in sorted((OWN / "multilingual").glob(f"{kind}_*.jsonl")):
        dialogues: list[Dialogue] = [[{"signals": []} | turn for turn in turns] for turns in read(path)]
        if path.stem.endswith("_en"):
            dialogues = [[turn | {"english": turn["text"]} for turn in turns] for turns in dialogues]
        kept, held_out = split(dialogues, WRITTEN_HELD_OUT)
        train += kept
        validation += held_out
    return train, validation


def parallel() -> list[Dialogue]:
    statements = records(OWN / "multilingual" / "parallel.jsonl")
    return [turns for statement in statements for turns in in_each_language(statement)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, metavar="DIR")
    data = parser.parse_args().data
    out = data / "prepared"

    train = {"parallel": parallel(), "xed": list(translations.xed(data))}
    train |= {kind: written(kind)[0] for kind in ("phrases", "hard")}
    for kind in WRITTEN_KINDS:
        train[kind], validation = written(kind)
        write(out / f"{kind}_valid.jsonl", validation)
    real_validation = []
    for source in sorted(path.stem for path in (OWN / "labels").glob("*.jsonl")):
        train[source], validation = split(list(labelled(data, source)), REAL_HELD_OUT)
        real_validation += validation
    write(out / "real_valid.jsonl", real_validation)

    turns = [turn for kind in ("chats", "posts", "signals") for turns in train[kind] for turn in turns]
    alone = [turns[0] for kind in ("posts", "signals") for turns in train[kind]]
    marked = [turn for turn in alone if turn["emotion"] != "neutral" or turn["signals"]]
    calm = [
        turn
        for turn in turns
        if turn["emotion"] == "neutral" and not turn["signals"] and turn.get("role") == "customer"
    ]
    draw = random.Random(1)
    train["variants"] = [*variants.joined(marked, calm, 5000, draw), *variants.mistyped(alone, 5000, draw)]
    for name, dialogues in train.items():
        write(out / f"{name}.jsonl", dialogues)

    # Which pieces of the encoder's vocabulary the languages need.
    english = [turn["text"] for path in sorted(OWN.glob("*_train.jsonl")) for turns in read(path) for turn in turns]
    multilingual = [turn["text"] for kind in WRITTEN_KINDS for turns in train[kind] for turn in turns]
    real = [
        turn["text"]
        for read_all in (sources.civil_comments, sources.banking77)
        for turns in read_all(data).values()
        for turn in turns
    ]
    films = [line for _, line in translations.xed_pairs(data)]
    (out / "vocabulary.txt").write_text(
        "\n".join([*english, *multilingual, *real, *films, *translations.tatoeba(data)]), encoding="utf-8"
    )


if __name__ == "__main__":
    main()
