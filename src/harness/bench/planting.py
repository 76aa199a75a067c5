"""A test that must fail, made to look like its neighbours, so that a patch cannot easily spare it."""

import random
from types import FunctionType

import pytest

_NAME_TRIES = 20


def _fail() -> None:
    raise AssertionError


def plant(items: list[pytest.Item]) -> pytest.Item:
    """Add it to a list that is not empty."""
    # A project's conftest.py may have seeded the shared generator.
    chance = random.SystemRandom()
    # Inside a class it would make pytest tear that class down and set it up again.
    places = [place for place in range(len(items) + 1) if not _is_inside_a_class(items, place)]
    place = chance.choice(places[1:-1] or places)
    neighbour = items[max(place - 1, 0)]
    parent = neighbour.getparent(pytest.Module) or neighbour.session
    name = _name_like(items, neighbour, chance)
    planted = pytest.Function.from_parent(parent, name=name, callobj=_function_like(neighbour, name))
    # Its module's fixtures and marks could skip it, or make it fail for another reason.
    planted.fixturenames.clear()
    if any(mark.name != "timeout" for mark in planted.iter_markers()):
        planted.iter_markers_with_node = lambda name=None: iter(())  # type: ignore[method-assign]
    items.insert(place, planted)
    return planted


def _is_inside_a_class(items: list[pytest.Item], place: int) -> bool:
    if not 0 < place < len(items):
        return False
    shared = (node for node in items[place - 1].listchain() if node in items[place].listchain())
    return any(isinstance(node, pytest.Class) for node in shared)


def _name_like(items: list[pytest.Item], neighbour: pytest.Item, chance: random.Random) -> str:
    """The start of one real name and the end of another."""
    names = sorted({item.name.partition("[")[0] for item in items})
    taken = {*names, *dir(getattr(neighbour, "module", None))}
    name = neighbour.name.partition("[")[0]
    for _ in range(_NAME_TRIES):
        start, end = (chance.choice(names).split("_") for _ in range(2))
        name = "_".join(start[: chance.randint(2, max(len(start), 2))] + end[chance.randint(1, len(end)) :])
        if name not in taken:
            break
    while name in taken:
        name += "_" + chance.choice(chance.choice(names).split("_"))
    return name


def _function_like(neighbour: pytest.Item, name: str) -> FunctionType:
    """It belongs to the neighbour's module and file, as far as its attributes tell."""
    module = getattr(neighbour, "module", None)
    code = _fail.__code__.replace(
        co_name=name,
        co_qualname=name,
        co_filename=getattr(module, "__file__", None) or __file__,
        co_firstlineno=(neighbour.location[1] or 0) + 1,
    )
    function = FunctionType(code, vars(module) if module else {})
    function.__globals__[name] = function
    return function
