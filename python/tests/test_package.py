"""The manual, the example and the command."""

import doctest
import re
import runpy
import signal
import subprocess
import sys
from pathlib import Path

import draupnir
import pytest

ROOT = Path(__file__).parents[2]
COMMAND = Path(sys.executable).with_name("draupnir")


def pages_with(language):
    pages = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])
    found = [pytest.param(page, id=page.name) for page in pages if f"```{language}\n" in page.read_text()]
    assert found
    return found


def test_the_docstrings_hold():
    outcome = doctest.testmod(draupnir)
    assert outcome.attempted > 0 and outcome.failed == 0


@pytest.mark.parametrize("page", pages_with("pycon"))
def test_the_transcripts_of_the_manual_hold(page):
    outcome = doctest.testfile(str(page), module_relative=False)
    assert outcome.attempted > 0 and outcome.failed == 0


@pytest.mark.parametrize("page", pages_with("python"))
def test_the_scripts_of_the_manual_print_what_their_last_comment_says(page, capsys):
    for code in re.findall(r"```python\n(.*?)```", page.read_text(), re.S):
        exec(code, {})
        assert capsys.readouterr().out == code.rpartition("# ")[2]


def test_ownership_adds_up_all_chains():
    example = runpy.run_path(str(ROOT / "examples/python/ownership.py"))
    owners = example["beneficial_owners"](example["HOLDINGS"]).set_index(["company", "person"])
    assert owners.loc["Cedar Shipping"].to_dict("index") == {
        "Family trust": {
            "percent": pytest.approx(16 + 12),
            "main_chain": "Family trust > Alder Holding > Cedar Shipping",
        },
        "Founder": {"percent": 50, "main_chain": "Founder > Cedar Shipping"},
    }


def test_the_command_is_installed(tmp_path):
    def run(*words):
        done = subprocess.run(words, cwd=tmp_path, capture_output=True, text=True, check=False)
        return done.returncode, done.stdout

    (tmp_path / "a.dl").write_text(".decl r(x: number) .printsize r r(1). r(2).")
    assert run(COMMAND, "eval", "a.dl", "--memory", "32M") == (0, "r\t2\n")
    assert [run(COMMAND, *words)[0] for words in (["eval", "absent.dl"], ["evil"])] == [1, 2]
    assert run(COMMAND, "souffle", "-o", "a", "a.dl") == (0, "")
    assert run(tmp_path / "a") == (0, "r\t2\n")


def test_ctrl_c_stops_the_command(tmp_path):
    (tmp_path / "a.dl").write_text(".decl n(x: number) .printsize n n(0). n(x + 1) :- n(x), x < 1000000000000.")
    with subprocess.Popen([COMMAND, "eval", tmp_path / "a.dl", "--verbose"], stderr=subprocess.PIPE) as process:
        process.stderr.readline()
        process.send_signal(signal.SIGINT)
        assert process.wait(60) == 130
