"""Times the reading of each file format at two sizes: python -m benches.files BINARY [TURNS]

No post matches the pattern that is given, so the model judges none.
"""

import gzip
import io
import json
import os
import subprocess
import sys
import tempfile
import zipfile
from collections.abc import Callable
from pathlib import Path

TEXT = "The parcel has still not come, and nobody answers"
GROWTH = 4


def lines(count: int, line: str, header: str = "") -> bytes:
    """In `line`, {n} is the turn's number and {chat} its dialogue's. The newest turn comes first."""
    return (header + "".join(line.format(n=n, chat=n // 10, text=TEXT) for n in range(count, 0, -1))).encode()


def table(count: int) -> bytes:
    return lines(count, '{chat},{n},ann,18{n:08},"{text}"\n', "chat_id,id,author,sent_at,body\n")


def zipped(members: dict[str, str | bytes]) -> bytes:
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return packed.getvalue()


def workbook(count: int) -> bytes:
    row = '<row><c t="inlineStr"><is><t>{chat}</t></is></c><c t="inlineStr"><is><t>{text}</t></is></c></row>'
    rows = lines(count, row, row.format(chat="chat_id", text="body"))
    kinds = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
    link = '<Relationships><Relationship Id="r1" Type="' + kinds + '/{}" Target="{}"/></Relationships>'
    sheets = f'<workbook xmlns:r="{kinds}"><sheets><sheet name="a" sheetId="1" r:id="r1"/></sheets></workbook>'
    return zipped(
        {
            "_rels/.rels": link.format("officeDocument", "xl/workbook.xml"),
            "xl/workbook.xml": sheets,
            "xl/_rels/workbook.xml.rels": link.format("worksheet", "worksheets/sheet1.xml"),
            "xl/worksheets/sheet1.xml": b"<worksheet><sheetData>" + rows + b"</sheetData></worksheet>",
        }
    )


FORMATS: dict[str, Callable[[int], bytes]] = {
    "table.csv": table,
    "table.csv.gz": lambda count: gzip.compress(table(count)),
    "table.csv.zst": lambda count: subprocess.check_output(["zstd", "-q"], input=table(count)),
    "table.zip": lambda count: zipped({"table.csv": table(count)}),
    "table.xlsx": workbook,
    "messages.json": lambda count: json.dumps({"messages": [{"role": "user", "content": TEXT}] * count}).encode(),
    "whatsapp.txt": lambda count: lines(count, "14/01/2027, 09:00 - Ann: {text}\n"),
    "zoom.txt": lambda count: lines(count, "10:00:01 From Ann to Everyone:\n\t{text}\n"),
    "teams.txt": lambda count: lines(count, "[1/14/2027 10:00 AM] Ann\n{text}\n"),
    "zendesk.txt": lambda count: lines(count, "(10:00:05 AM) Ann: {text}\n"),
    "cues.vtt": lambda count: lines(count, "{n}\n00:00:01.000 --> 00:00:04.000\n<v Ann>{text}</v>\n\n", "WEBVTT\n\n"),
    "posts.txt": lambda count: lines(count, "{text}\n"),
}


def cost(binary: str, file: Path, count: int) -> str:
    command = [binary, "analyze", str(file), "--threads", "1", "--match", "no such words"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as child:
        log = child.stderr.read() if child.stderr else ""
        usage = os.wait4(child.pid, 0)[2]
    if f"({count} unmatched" not in log and f" {count} unmatched" not in log:
        raise SystemExit(f"not every turn of {file.name} was read: {log}")
    return f"{usage.ru_utime + usage.ru_stime:.1f} s, {usage.ru_maxrss >> 10} MiB"


def main(binary: str, turns: str = "100000") -> None:
    sizes = [int(turns), GROWTH * int(turns)]
    print(f"| File | {sizes[0]:,} turns | {sizes[1]:,} turns |\n|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        for name, make in FORMATS.items():
            file, costs = Path(folder, name), []
            for count in sizes:
                file.write_bytes(make(count))
                costs.append(cost(binary, file, count))
            print(f"| `{name}` | {' | '.join(costs)} |", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
