"""What `help` shows for the public API, and the shorthands that it accepts."""

import inspect
import pydoc
import re
from pathlib import Path
from typing import get_type_hints

import pytest

import colonnade
from colonnade import Budget, ColonnadeError, Rank, Run, Select, Simulation, Train, Variant
from colonnade.files.runs import RunChanges, RunFolder, SiteFiles


def public_callables():
    named = {name: getattr(colonnade, name) for name in dir(colonnade) if name != "ColonnadeError"}
    for name, each in (named | {"RunFolder": RunFolder}).items():
        yield pytest.param(each, id=name)
        for attribute, method in inspect.getmembers(each, inspect.isfunction) if inspect.isclass(each) else ():
            if not attribute.startswith("_") and not method.__module__.startswith("sklearn"):
                yield pytest.param(method, id=f"{name}.{attribute}")


def parameters(function):
    return {name: each for name, each in inspect.signature(function).parameters.items() if name != "self"}


@pytest.mark.parametrize("function", list(public_callables()))
def test_every_parameter_is_named_typed_and_described(function):
    taken = parameters(function)
    assert not [each for each in taken.values() if each.kind in (each.VAR_POSITIONAL, each.VAR_KEYWORD)]
    assert not [each for each in taken.values() if each.annotation is each.empty]
    summary, _, rest = inspect.cleandoc(function.__doc__).partition("\n\nParameters\n----------\n")
    assert summary.endswith(".")
    assert re.findall(r"^(\w+) : .+\n    \S", rest.partition("\n\n")[0], re.MULTILINE) == list(taken)


@pytest.mark.parametrize("job", [Rank, Train, Run, Select])
@pytest.mark.parametrize("sites", [Simulation, colonnade.Deployment])
def test_a_method_takes_the_settings_of_its_job(sites, job):
    assert parameters(getattr(sites, job.__name__.lower())) == parameters(job)


def test_help_shows_each_jobs_own_defaults():
    run, rank = (pydoc.render_doc(method, renderer=pydoc.plaintext) for method in (Simulation.run, Simulation.rank))
    assert "run(self, /, *, label: str" in run
    assert "top : int, default=100\n" in run
    assert "top : int, default=20\n" in rank


def test_pruning_takes_and_types_every_setting_of_a_run():
    assert list(parameters(RunFolder.pruning)) == ["review", *parameters(Run)]
    assert get_type_hints(RunChanges) == get_type_hints(Run)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Run(label="y", basline="a"), "Run() has no parameter 'basline'; did you mean 'baseline'?"),
        (lambda: Simulation(["."]).rank(label="y", tops=3), "rank() has no parameter 'tops'; did you mean 'top'?"),
        (lambda: RunFolder(SiteFiles([]), Rank(label="y"), None).pruning(L2=1), "did you mean 'l2'?"),
        (lambda: colonnade.load(zzz=1), "load() has no parameter 'zzz'; use run_dir"),
    ],
)
def test_an_unknown_keyword_is_named_with_the_closest_known_one(call, message):
    with pytest.raises(ColonnadeError, match=re.escape(message)) as refusal:
        call()
    assert isinstance(refusal.value, TypeError)


def test_a_lone_name_is_a_list_of_one():
    for key in ("keep", "drop", "baseline"):
        assert getattr(Run(label="y", **{key: "bank.*"}), key) == ["bank.*"]
    assert Train(label="y", features="age").features == ["age"]
    for key in ("require", "exclude", "curve", "least", "worth", "why"):
        assert getattr(Budget(None, **{key: "disk"}), key) == ["disk"]
    assert Variant("age", {}, requires="contract").requires == ["contract"]
    Path("ids.csv").write_text("1\n2\n3\n")
    assert [column.name for column in colonnade.inspect("ids.csv", header="customer").columns] == ["customer"]


def test_a_header_of_none_is_no_header():
    Path("t.csv").write_text("id,x\n1,2\n")
    assert [column.name for column in colonnade.inspect("t.csv", header=None).columns] == ["id", "x"]
