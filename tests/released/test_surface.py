"""A program written against the release keeps working: things are added, never taken or changed."""

import json

import pytest

from tests.released import cases, surface


def recorded(name):
    return json.loads((cases.HERE / name).read_text("utf-8"))


def accepts_calls_of(then, now):
    """Whether the parameters `now` take every call that `then` took, with the same defaults."""

    def by_place(parameters):
        return [each for each in parameters if each[0] not in ":*"]

    def matches(old, new):
        return new == old or new.partition("=")[0] == old

    named = [f":{each}" for each in by_place(now)[len(by_place(then)) :]] + now
    old_names = {each.lstrip(":").partition("=")[0] for each in then}
    added = [each for each in now if each.lstrip(":").partition("=")[0] not in old_names]
    return (
        len(by_place(now)) >= len(by_place(then))
        and all(map(matches, by_place(then), by_place(now)))
        and all(any(matches(old, new) for new in named) for old in then if old[0] in ":*")
        and all("=" in each or each[0] == "*" for each in added)
    )


def keeps(then, now):
    if type(then) is not type(now):
        return False
    if isinstance(then, list):
        return accepts_calls_of(then, now)
    if isinstance(then, dict):
        return (
            (then["values"], then["default"]) == (now["values"], now["default"])
            and now["required"] <= then["required"]
            and now["repeats"] >= then["repeats"]
            and (not now["choices"] or set() < set(then["choices"]) <= set(now["choices"]))
        )
    return then == now


@pytest.mark.parametrize(
    ("now", "is_kept"),
    [
        ("a b=1 :c=2", True),
        ("a=0 b=1 d=3 :e=4 :c=2", True),
        ("a b=1 c=2", True),
        ("a b=1", False),
        ("a b=2 :c=2", False),
        ("a b=1 :c=3", False),
        ("a :b=1 :c=2", False),
        ("x b=1 :c=2", False),
        ("a d=3 b=1 :c=2", False),
        ("a b=1 :c=2 :d", False),
    ],
)
def test_what_counts_as_a_break(now, is_kept):
    assert keeps(["a", "b=1", ":c=2"], now.split()) == is_kept


@pytest.mark.parametrize("part", ["names", "commands"])
def test_nothing_is_removed_or_changed(part):
    now = dict(getattr(surface, part)())
    broken = {
        name: {"released": then, "now": now.get(name)}
        for name, then in recorded(f"{part}.json").items()
        if not keeps(then, now.get(name))
    }
    assert not broken


def test_no_released_command_gains_a_required_flag():
    then = recorded("commands.json")
    added = {name: usage for name, usage in surface.commands() if name not in then}
    assert not [
        name
        for name, usage in added.items()
        if isinstance(usage, dict) and usage["required"] and name.rpartition(" ")[0] in then
    ]


def test_objects_keep_their_attributes():
    objects = cases.objects()
    lost = [
        (owner, name)
        for owner, names in recorded("attributes.json").items()
        for name in names
        if not hasattr(objects[owner], name)
    ]
    assert not lost
