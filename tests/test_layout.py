"""The rules that keep this folder in order."""

import ast
from pathlib import Path

import pytest

TESTS = Path(__file__).parent
PACKAGES = ["protocol", "optimizer", "site_agent", "coordinator", "colonnade"]
MODULES = {path: ast.parse(path.read_text(encoding="utf-8")) for path in sorted(TESTS.rglob("*.py"))}


def imported_names(module):
    for node in ast.walk(module):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{'.' * node.level}{node.module or ''}.{alias.name}" for alias in node.names)


def test_shared_code_is_imported_from_support_and_never_from_a_test_module():
    offences = [
        f"{path.relative_to(TESTS)} imports {name}"
        for path, module in MODULES.items()
        for name in imported_names(module)
        if name.startswith((".", "tests.")) and not name.startswith("tests.support.")
    ]
    assert offences == []
    assert list(TESTS.glob("support/**/test_*.py")) == []


def test_every_module_says_what_is_inside():
    assert [path for path, module in MODULES.items() if not ast.get_docstring(module)] == []


def test_every_folder_of_tests_is_a_package():
    """Otherwise pytest would put a folder on the import path, where tests/protocol could hide the real `protocol`."""
    assert {path.parent for path in MODULES if not path.with_name("__init__.py").exists()} == set()


@pytest.mark.parametrize("package", PACKAGES)
def test_a_folder_of_tests_does_not_hide_the_package_that_it_is_named_after(package):
    assert TESTS not in Path(__import__(package).__file__).parents
