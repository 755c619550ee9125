"""Compiles and runs the samples in the manual, and checks its links and names.

A C or C++ program starts with a block that opens with #include, and ends with the block that closes
main. The `text` blocks right after its blocks are its output. Any other C block is a fragment, which
fragments.c includes as PAGE.NUMBER, counting a page's fragments from 1.
"""

import os
import re
import subprocess
import tempfile
import unittest
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROOT = HERE.parent.parent
BUILD = Path(os.environ["BUILD"]).resolve()
REFERENCE = ROOT / "docs/api.md"
ALL_PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), ROOT / "examples/README.md"]
PAGES = sorted(page for page in ALL_PAGES if page != REFERENCE)
HEADER = (ROOT / "include/falx/falx.h").read_text("utf-8")
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```\n(?:\n```text\n(.*?)^```$)?", re.S | re.M)
COMPILERS = {
    "c": [os.environ.get("CC", "cc"), "-std=gnu11"],
    "cpp": ["g++", "-std=c++11"],
}


def blocks(*languages):
    for page in PAGES:
        for language, code, output in BLOCK.findall(page.read_text("utf-8")):
            if language in languages:
                yield page, language, code, output


def programs_and_fragments():
    programs, fragments, unfinished = [], {}, False
    for page, language, code, output in blocks(*COMPILERS):
        if code.startswith("#include"):
            programs.append(
                {"page": page, "language": language, "code": "", "output": ""}
            )
        elif not unfinished:
            number = 1 + sum(name.startswith(f"{page.stem}.") for name in fragments)
            fragments[f"{page.stem}.{number}"] = code
            continue
        programs[-1]["code"] += code
        programs[-1]["output"] += output
        unfinished = not re.search(
            r"^int main\(.*^\}$", programs[-1]["code"], re.S | re.M
        )
    return programs, fragments


def anchors(page):
    text = page.read_text("utf-8")
    titles = re.findall(r"^#+ (.*)", BLOCK.sub("", text), re.M)
    slugs = {
        re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles
    }
    return slugs | set(re.findall(r'<a id="(\w+)"', text))


class InScratchFolder(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        (self.folder / "build").symlink_to(BUILD)

    def call(self, *command):
        path = f"{BUILD}/bin:{os.environ['PATH']}"
        done = subprocess.run(
            command,
            cwd=self.folder,
            env={**os.environ, "PATH": path},
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            timeout=120,
        )
        self.assertEqual(done.returncode, 0, f"{command}\n{done.stdout}{done.stderr}")
        return done.stdout

    def build_and_run(self, language, source, *flags):
        self.call(
            *COMPILERS[language],
            *(
                "-Wall",
                "-Werror",
                *flags,
                f"-I{ROOT}/include",
                "-I.",
                source,
                "-o",
                "sample",
            ),
            *(f"-L{BUILD}/lib", "-lfalx", "-lm", f"-Wl,-rpath,{BUILD}/lib"),
        )
        return self.call("./sample")


class Manual(InScratchFolder):
    def test_programs_print_what_the_page_shows(self):
        programs, _ = programs_and_fragments()
        self.assertIn(ROOT / "README.md", [program["page"] for program in programs])
        for program in programs:
            with self.subTest(program["page"].name):
                source = self.folder / f"sample.{program['language']}"
                source.write_text(program["code"], "utf-8")
                output = self.build_and_run(program["language"], source)
                if program["output"]:
                    self.assertEqual(output, program["output"])

    def test_fragments_do_what_the_page_says(self):
        _, fragments = programs_and_fragments()
        opening = re.findall(r"^ \*     (.*\n)", HEADER.split("These rules")[0], re.M)
        fragments["header.1"] = "".join(opening)
        for name, code in fragments.items():
            (self.folder / name).write_text(code, "utf-8")
        driver = HERE / "fragments.c"
        included = re.findall(r'^#include "(.*\.\d+)"', driver.read_text("utf-8"), re.M)
        self.assertCountEqual(
            included, fragments, "fragments.c needs a case for each fragment"
        )
        self.build_and_run("c", driver, "-Wno-unused-result")

    def test_commands_succeed(self):
        """Those that need no network and no peer, on stand-ins for the reader's files."""
        for name in ("kernel.cl", "kernels.cl"):
            (self.folder / name).write_text("kernel void k(global int *x) { *x = 1; }")
        (self.folder / "library.cl").write_text("int f(void) { return 1; }")
        (self.folder / "main.cl").write_text(
            "int f(); kernel void k(global int *x) { *x = f(); }"
        )
        wanted = r"^(?:build/bin/)?falx (?:compile|devices|cache info).*|^build/lib/falx/falx-comp.*"
        lines = [
            line
            for _, _, code, _ in blocks("sh")
            for line in re.findall(wanted, code, re.M)
        ]
        self.assertTrue(lines)
        for line in lines:
            with self.subTest(line):
                self.call("bash", "-o", "pipefail", "-c", line)

    def test_the_tutorial_builds_as_it_says(self):
        programs, _ = programs_and_fragments()
        (program,) = [
            program for program in programs if program["page"].stem == "tutorial"
        ]
        (command,) = [
            code for page, _, code, _ in blocks("sh") if page == program["page"]
        ]
        (self.folder / "smooth.c").write_text(program["code"], "utf-8")
        (self.folder / "include").symlink_to(ROOT / "include")
        self.assertEqual(self.call("bash", "-c", command), program["output"])

    def test_cmake_samples_are_from_the_project_that_is_built(self):
        project = (ROOT / "tests/install/user/CMakeLists.txt").read_text("utf-8")
        lines = [
            line for _, _, code, _ in blocks("cmake") for line in code.splitlines()
        ]
        self.assertTrue(lines)
        for line in lines:
            self.assertIn(line.replace("(app ", "(poisson "), project)

    def test_links_lead_somewhere(self):
        for page in ALL_PAGES:
            text = re.sub(r"`[^`\n]*`", "", BLOCK.sub("", page.read_text("utf-8")))
            for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", text):
                with self.subTest(f"{page.name}: {file}#{anchor}"):
                    target = page.parent / file if file else page
                    self.assertTrue(target.exists())
                    self.assertTrue(not anchor or anchor in anchors(target))

    def test_the_index_lists_every_page(self):
        listed = re.findall(
            r"\]\(([\w-]+\.md)\)", (ROOT / "docs/README.md").read_text("utf-8")
        )
        pages = {page.name for page in ROOT.glob("docs/*.md")}
        self.assertEqual(pages - {"README.md", *listed}, set())

    def test_public_names_exist(self):
        headers = "".join(
            path.read_text("utf-8") for path in ROOT.glob("include/falx/*.h")
        )
        known = set(re.findall(r"\w+", headers))
        for page in PAGES:
            named = set(
                re.findall(r"`(falx_[a-z_]+(?:\d+)?)[`(]", page.read_text("utf-8"))
            )
            self.assertEqual(named - known, set(), page.name)


class Dpctl(InScratchFolder):
    """Needs the SYCL door, and dpctl in the Python that DPCTL_PYTHON names."""

    def test_the_readme_script_runs_on_falx(self):
        (script,) = [
            code for page, _, code, _ in blocks("python") if page == ROOT / "README.md"
        ]
        output = self.call("falx", "exec", os.environ["DPCTL_PYTHON"], "-c", script)
        self.assertRegex(output, "^hello from falx ")


if __name__ == "__main__":
    unittest.main()
