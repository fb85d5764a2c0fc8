"""The data of --emit=html. test/outside/test_page_in_browser.py works the page itself."""

import json
import re
from html.parser import HTMLParser

from pages import FILE_NAME, MARKUP, TRANSPOSE, line_with, write_with_markup

DATA = re.compile(r'(?s)(?<=type="application/json">)[^<]*(?=</script>)')


def page_of(tirx, source):
    return tirx.emit(source, "html").read_bytes().decode()


def data_of(tirx, source):
    return json.loads(DATA.search(page_of(tirx, source))[0])


def test_each_op_of_each_stage_is_tied_to_its_line(tirx):
    data = data_of(tirx, TRANSPOSE)
    (file,) = data["files"]
    assert [text for text, _, _ in file["rows"]] == TRANSPOSE.read_text().splitlines()
    lines = {place: number for _, place, number in file["rows"] if place}

    def sources(rows, text):
        return {lines.get(place) for row, place, _ in rows if text in row}

    stages = {stage["name"]: stage["rows"] for stage in data["stages"]}
    assert " ".join(stages) == "input tile placed pipelined specialized explicit nvvm"
    for name in list(stages)[1:]:
        printed = tirx.emit(TRANSPOSE, name).read_text().rstrip().splitlines()
        # The nvvm stage has long lines, which the page cuts.
        assert [text[:900] for text, _, _ in stages[name]] == [text[:900] for text in printed]
    for name in list(stages)[:-1]:
        for op in ("tile.launch", "tile.load", "tile.read", "tile.store", "func.func"):
            assert sources(stages[name], op) == {line_with(op)}, (name, op)
    assert sources(data["ptx"], "ld.shared") == {line_with("tile.read")}
    assert sources(data["sass"], " STS ") == {line_with("tile.write")}
    assert [(lines[f["place"]], f["cost"] / f["ideal"]) for f in data["faults"]] == [
        (line_with("tile.read"), 32)
    ]
    assert data["report"] == tirx.emit(TRANSPOSE, "report").read_text()
    # Its aligned and unaligned launches have the same code, and so share a kernel.
    assert f"Kernel transpose  transpose.mlir:{line_with('tile.launch')} " in data["report"]


def test_the_users_text_changes_nothing_but_the_data(tirx, tmp_path):
    marked = write_with_markup(tmp_path)
    page = page_of(tirx, marked)
    assert DATA.sub("", page) == DATA.sub("", page_of(tirx, TRANSPOSE))
    tags = []
    parser = HTMLParser()
    parser.handle_starttag = lambda tag, attributes: tags.append((tag, dict(attributes)))
    parser.feed(page)
    assert [tag for tag, _ in tags].count("script") == 2
    assert not any({"src", "href"} & set(attributes) for _, attributes in tags)
    files = {file["name"]: file["rows"] for file in data_of(tirx, marked)["files"]}
    assert set(files) == {str(tmp_path / FILE_NAME), MARKUP}
    rows = files[str(marked)]
    assert rows[line_with("tile.read") - 1][0].endswith(MARKUP)
    assert rows[-1][0].endswith("\ufffd\ufffd")


def test_of_another_file_only_lines_near_the_named_ones_are_shown(tirx, tmp_path):
    other = tmp_path / "model.py"
    other.write_text("".join(f"line {n}\n" for n in range(1, 101)))
    source = TRANSPOSE.read_text().replace("-> !columns\n", f'-> !columns loc("{other}":50:1)\n')
    source = source.replace("!rows, !buffer\n", f'!rows, !buffer loc("{other}":500:1)\n')
    (rows,) = [f["rows"] for f in data_of(tirx, source)["files"] if f["name"] == str(other)]
    expected = {n: f"line {n}" for n in range(45, 56)} | {500: "(this line could not be read)"}
    assert {number: text for text, _, number in rows} == expected


def test_a_late_stage_is_a_source_too(tirx):
    for stage, shown in {"explicit": "input explicit nvvm", "nvvm": "input"}.items():
        data = data_of(tirx, tirx.emit(TRANSPOSE, stage))
        assert " ".join(stage["name"] for stage in data["stages"]) == shown
        assert any(place for text, place, _ in data["sass"] if " LDS " in text)
