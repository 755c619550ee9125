#!/usr/bin/env python3
"""Prints the API reference as Markdown. Doxygen reads the headers, and this lays out its XML.

Declarations with no blank line or comment between them form one entry, as they do for the eye.
"""

import re
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path
from xml.etree.ElementTree import Element, parse

INCLUDE = Path(__file__).resolve().parent.parent / "include" / "falx"
HEADERS = ["falx.h", "native.h", "cuda.h", "level_zero.h", "opencl.h"]
BREAK = "¶"

DOXYFILE = """
EXTRACT_ALL = YES
EXTRACT_STATIC = YES
OPTIMIZE_OUTPUT_FOR_C = YES
TYPEDEF_HIDES_STRUCT = YES
AUTOLINK_SUPPORT = NO
SEARCH_INCLUDES = NO
GENERATE_HTML = NO
GENERATE_LATEX = NO
GENERATE_XML = YES
XML_PROGRAMLISTING = NO
QUIET = YES
WARN_AS_ERROR = YES
"""

OPENING = re.compile(r"\A(?:/\* clang-format off \*/\n)?/\* (.*?)\n \*/", re.S)
SECTION = re.compile(r"^/\* ---- (.*?) -+ \*/$", re.M)


def for_doxygen(source: str) -> str:
    """The header with its plain comments marked as documentation, each line in its place."""
    source = OPENING.sub(lambda match: "\n" * match[0].count("\n"), source)
    source = re.sub(
        r"^/\* (----|clang-format|NOLINT).*|^#define FALX_\w+_H$",
        "",
        source,
        flags=re.M,
    )
    source = re.sub(r"(?<=\S) +/\* ", " /**< ", source)
    source = source.replace("/* ", "/** ")
    return re.sub(r"^(?=\n(?:[a-z]|#define))", f"/** {BREAK} */", source, flags=re.M)


def declarations(sources: dict[str, str]) -> Iterator[Element]:
    with tempfile.TemporaryDirectory() as folder:
        for name, source in sources.items():
            Path(folder, name).write_text(for_doxygen(source), "utf-8")
        subprocess.run(
            ["doxygen", "-"], input=DOXYFILE, text=True, cwd=folder, check=True
        )
        for path in Path(folder, "xml").glob("*.xml"):
            root = parse(path).getroot()
            yield from root.findall("compounddef[@kind='struct']")
            yield from root.findall("compounddef[@kind='file']/sectiondef/memberdef")


def text(item: Element, path: str) -> str:
    return " ".join(
        "".join(part for e in item.findall(path) for part in e.itertext()).split()
    )


def place(item: Element) -> tuple[str, int]:
    location = item.findall("location")[0]
    return location.attrib["file"], int(location.attrib["line"])


def name(item: Element) -> str:
    """Empty for an enum, whose type is the typedef before it."""
    return re.sub(r"^@.*", "", text(item, "name") or text(item, "compoundname"))


def comment(item: Element) -> str:
    for code in item.findall("detaileddescription//computeroutput"):
        code.text = f"`{(code.text or '').strip('`')}`"
    return text(item, "detaileddescription").replace(BREAK, "").strip()


def prose(item: Element, known: set[str]) -> str:
    def mark(match: re.Match[str]) -> str:
        word = match[0].strip("`")
        return f"[`{word}`](#{word})" if word in known else f"`{word}`"

    return re.sub(r"`[^`]*`|\*err\b|\b(?:falx|FALX)_\w+", mark, comment(item))


def code(item: Element, source: str) -> str:
    """The declaration as the header has it, without a function's body."""
    rest = source.split("\n", place(item)[1] - 1)[-1]
    end = {"define": r"(?<!\\)\n", "struct": r"\n\} \w+;"}.get(
        item.attrib["kind"], r";| \{"
    )
    found = re.findall(rf"\A(.*?)({end})", rest, re.S)[0]
    return str(found[0] + found[1].replace(" {", ";")).rstrip()


def constants(enum: Element, known: set[str]) -> str:
    rows = ["| Constant | Value | Meaning |", "| --- | --- | --- |"]
    value = "-1"
    for constant in enum.findall("enumvalue"):
        value = text(constant, "initializer").removeprefix("= ") or str(int(value) + 1)
        cells = [
            f"`{name(constant)}`",
            f"`{value}`".replace("|", r"\|"),
            prose(constant, known),
        ]
        rows.append(f"| {' | '.join(cells)} |")
    return "\n".join(rows)


def entry(items: list[Element], source: str, known: set[str]) -> Iterator[str]:
    named = [item for item in items if name(item)]
    names = [name(item) for item in named]
    anchors = "".join(f'<a id="{each}"></a>' for each in names)
    shown = [f"`{each}`" for each in names]
    yield f"### {anchors}" + (
        ", ".join(shown) if len(shown) <= 6 else f"{shown[0]} to {shown[-1]}"
    )
    yield from filter(None, (prose(item, known - set(names)) for item in items))
    yield "```c\n" + "\n".join(code(item, source) for item in named) + "\n```"
    yield from (constants(item, known) for item in items if not name(item))


def header(
    file: str, source: str, items: list[Element], known: set[str]
) -> Iterator[str]:
    yield f"## `<falx/{file}>`"
    opening = "".join(OPENING.findall(source))
    yield "```text\n" + re.sub(r"^ \* ?", "", opening, flags=re.M) + "\n```"
    sections = {
        source.count("\n", 0, m.start()): m[1] for m in SECTION.finditer(source)
    }
    entries: list[list[Element]] = []
    for item in sorted((item for item in items if place(item)[0] == file), key=place):
        if not entries or (text(item, "detaileddescription") and name(item)):
            entries.append([])
        entries[-1].append(item)
    for items in entries:
        for line in [line for line in sections if line < place(items[0])[1]]:
            title = sections.pop(line)
            yield f"## {title}" if file == HEADERS[0] else f"**{title}**"
        yield from entry(items, source, known)


def main() -> None:
    sources = {file: (INCLUDE / file).read_text("utf-8") for file in HEADERS}
    items = list(declarations(sources))
    known = {name(item) for item in items}
    blocks = [
        block for file in HEADERS for block in header(file, sources[file], items, known)
    ]
    titles = [block[3:] for block in blocks if block.startswith("## ")]
    slugs = [
        re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles
    ]
    print(
        "# API reference\n\n`make reference` generates this page from `include/falx`.\n"
    )
    print(
        "\n".join(f"- [{title}](#{slug})" for title, slug in zip(titles, slugs)),
        end="\n\n",
    )
    print("\n\n".join(blocks))


if __name__ == "__main__":
    main()
