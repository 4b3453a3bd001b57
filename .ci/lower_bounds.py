"""Print pip constraints that hold every dependency in pyproject.toml at its declared lower bound."""

import re
import tomllib
from pathlib import Path

project = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())["project"]
extras = [each for name, extra in project["optional-dependencies"].items() if name != "dev" for each in extra]
for requirement in [*project["dependencies"], *extras]:
    name, version = re.match(r"([\w.-]+)(?:\[.*\])?[>=]=([\w.]+)", requirement).groups()
    print(f"{name}=={version}")
