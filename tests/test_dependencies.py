"""pyproject.toml declares what the package imports, and nothing else."""

import ast
import sys
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

ROOT = Path(__file__).parents[1]
LOADED_BY_OTHERS = {"openslide-bin"}


def imported():
    for file in ROOT.glob("src/**/*.py"):
        for node in ast.walk(ast.parse(file.read_bytes())):
            if isinstance(node, ast.Import):
                yield from (alias.name.partition(".")[0] for alias in node.names)
            elif isinstance(node, ast.ImportFrom) and not node.level:
                yield node.module.partition(".")[0]


def test_each_import_is_declared_and_each_dependency_is_imported():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    extras = [line for extra, lines in project["optional-dependencies"].items() if extra != "dev" for line in lines]
    declared = {canonicalize_name(Requirement(line).name) for line in [*project["dependencies"], *extras]}
    installed, modules = packages_distributions(), set(imported()) - {"polypath", *sys.stdlib_module_names}
    providers = {module: set(map(canonicalize_name, installed.get(module, [module]))) for module in modules}
    assert [module for module, names in providers.items() if not names & declared] == []
    assert declared - set().union(*providers.values()) == LOADED_BY_OTHERS
