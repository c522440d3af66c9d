"""The clicks of Wikispeedia's players, as the log of a shop."""

import gzip
from pathlib import Path

from harness.data import Facts
from harness.steps import SetupError

NAME = "wikispeedia"
STEP_BACK = "<"


def read_clicks(folder: Path) -> list[list[str]]:
    """The game, the step and the article of each."""
    plain, packed = folder / "click.facts", folder / "click.facts.gz"
    data = plain.read_bytes() if plain.exists() else gzip.decompress(packed.read_bytes())
    clicks = [line.split("\t") for line in data.decode().splitlines()]
    if any(len(click) != 3 for click in clicks):
        raise SetupError(f"the clicks in {folder} must have three columns: game, step and article")
    return clicks


def as_shop(given: Path, target: Path) -> Facts:
    """A game is a user, its first article the start page, and a step back a purchase."""
    clicks = read_clicks(given / NAME)
    target.mkdir(exist_ok=True)
    with (target / "click.facts").open("w", encoding="utf-8") as file:
        for game, step, article in clicks:
            page = "start" if step == "0" else "buy" if article == STEP_BACK else article
            file.write(f"{game}\t{page}\t{step}\n")
    games = dict.fromkeys(game for game, _, _ in clicks)
    (target / "user.facts").write_text("".join(f"{game}\n" for game in games), encoding="utf-8")
    return Facts(target, NAME)
