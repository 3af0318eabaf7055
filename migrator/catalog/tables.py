"""Read the tables in rules/."""

from functools import cache
from pathlib import Path
from typing import Any

import tomli

_PACKAGE = Path(__file__).resolve().parent.parent
# A wheel holds the folder inside the package; a checkout holds it beside it.
RULES = _PACKAGE / "rules" if (_PACKAGE / "rules").is_dir() else _PACKAGE.parent / "rules"


@cache
def table(name: str) -> dict[str, Any]:
    return tomli.loads((RULES / f"{name}.toml").read_text(encoding="utf-8"))
