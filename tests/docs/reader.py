"""Does what a page says, from top to bottom, in the current folder and in this process.

Every block of shell or Python is run, with these exceptions, whose `polypath` arguments are only parsed:

- a command that does not begin with `polypath`: installers, and launchers such as `sbatch` and `torchrun`;
- a command that uses a shell variable, which a scheduler would set;
- a command or block of Python that uses Ray. A local cluster is slow to start, and has tests of its own.
"""

import io
import re
import shutil
import socket
import sqlite3
from contextlib import closing, redirect_stdout
from pathlib import Path

from typer.main import get_command

from polypath.cli.main import app
from tests.docs.pages import commands
from tests.features.tiny import tiny_slide
from tests.web.studies import ask

SHELL = {"sh", "bash"}
DATA = {"text", "csv", "toml", "json", "nginx"}
POLYPATH = get_command(app)


class Reader:
    def __init__(self, monkeypatch):
        self.printed, self.names, self.port = io.StringIO(), {}, None
        self.given, self.setenv = set(Path().iterdir()), monkeypatch.setenv
        monkeypatch.setattr(socket, "create_server", self._listen_on_a_free_port)
        for module in ("viewer", "study.serving"):
            monkeypatch.setattr(f"polypath.web.{module}.wait_for_interrupt", self._visit)

    def follow(self, page):
        for language, text in page.blocks:
            assert language in {*SHELL, "python", *DATA}, f"name the language of this block:\n{text}"
            self._prepare(language, text)
        with redirect_stdout(self.printed):
            for language, text in page.blocks:
                if language in SHELL:
                    for words in commands(text):
                        self.type(words)
                elif language == "python":
                    code = compile(text, f"an example in {page.path.name}", "exec")
                    if "ray=" not in text:
                        exec(code, self.names)

    def type(self, words):
        words, target = (words[:-2], words[-1]) if words[-2:-1] == [">"] else (words, None)
        while words and (setting := re.fullmatch(r"export|(POLYPATH_\w+)=([^$/~][^$]*)", words[0])):
            words = words[1:]
            if setting[1]:
                self.setenv(*setting.groups())
        if words[:1] != ["polypath"] or "--ray" in words or any("$" in word for word in words):
            parse(words)
            return
        self._clear_the_way(words)
        start = self.printed.tell()
        status = POLYPATH.main(words[1:], "polypath", standalone_mode=False)
        assert not status, f"{' '.join(words)} ended with status {status}"
        if target:
            Path(target).write_text(self.printed.getvalue()[start:], encoding="utf-8")

    def _prepare(self, language, text):
        """Save a block that is a file, and draw the slides that a block names."""
        if language == "csv" and text.startswith("rater,"):
            Path("ratings.csv").write_text(text, encoding="utf-8")
        if language == "csv" and text.startswith("term,"):
            Path("terms.csv").write_text(text, encoding="utf-8")
            self.type(["polypath", "evaluate", "predictions.csv", "--terms", "terms.csv"])
        if language == "toml" and (name := re.match(r"# (\S+\.toml)", text)):
            Path(name[1]).write_text(text, encoding="utf-8")
        for seed, slide in enumerate(re.findall(r"[\w/-]+\.svs", text) if language not in DATA else [], 100):
            if not Path(slide).exists():
                tiny_slide(slide, seed, patches=1)

    def _clear_the_way(self, words):
        """What a page makes for itself, it is not given."""
        out = words[words.index("--out") + 1] if "--out" in words else None
        if words.count(out) == 1 and (path := Path(out)) in self.given:
            self.given.remove(path)
            shutil.rmtree(path) if path.is_dir() else path.unlink()

    def _listen_on_a_free_port(self, address, real=socket.create_server, **options):
        listener = real(("127.0.0.1", 0))
        self.port, self.start = listener.getsockname()[1], self.printed.tell()
        return listener

    def _visit(self):
        """Open each link that the server printed, as its holder would, before pressing Ctrl+C."""
        secrets = re.findall(r"/(\w+)/$", self.printed.getvalue()[self.start :], re.MULTILINE)
        assert secrets, "the server printed no link"
        for secret in secrets:
            page = ask(f"http://127.0.0.1:{self.port}/{secret}/")
            assert page.status == 200 and b"<html" in page.body
        for study in Path().glob("*.sqlite"):
            simulate_ratings(study)


def parse(words):
    """Check the arguments that follow `polypath` in a command, if any do."""
    while words and Path(words[0]).name != "polypath":
        words = words[1:]
    command, words = POLYPATH, words[1:]
    while words and hasattr(command, "commands") and not words[0].startswith("-"):
        command, words = command.commands[words[0]], words[1:]
    if command is not POLYPATH:
        command.make_context("polypath", words)


def simulate_ratings(study):
    with closing(sqlite3.connect(study)) as db, db:
        db.execute("UPDATE ratings SET score = 5 - (part_id + length(shown)) % 2")
