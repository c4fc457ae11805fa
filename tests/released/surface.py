"""The package's public names, parameters and flags, as plain data."""

import dataclasses
import inspect
from enum import Enum

import click

import qpmaxsum as qm
from qpmaxsum.cli.main import main

_MARKS = {"POSITIONAL_ONLY": "/", "VAR_POSITIONAL": "*", "KEYWORD_ONLY": ":", "VAR_KEYWORD": "**"}
_PROTOCOLS = ["__bool__", "__call__", "__contains__", "__getitem__", "__iter__", "__len__"]
_PROTOCOLS += ["__enter__", "_repr_html_", "_repr_latex_"]


def parameters(function):
    """Each as "name" or "name=default". A colon before the name marks it keyword-only."""
    try:
        listed = inspect.signature(function).parameters.values()
    except ValueError:  # An exception's class has no signature.
        return []
    return [
        _MARKS.get(each.kind.name, "") + each.name + _default(each.default)
        for each in listed
        if each.name != "self"
    ]


def _default(value):
    if value is inspect.Parameter.empty:
        return ""
    return "=" + (value.__name__ if callable(value) else repr(value))


def names(module=qm):
    """Each public name, with its parameters if it is called, and else what it is."""
    for name in module.__all__:
        path, thing = f"{module.__name__}.{name}", getattr(module, name)
        if inspect.ismodule(thing):
            yield path, "module"
            yield from names(thing) if hasattr(thing, "__all__") else ()
        else:
            yield path, parameters(thing) if callable(thing) else "attribute"
        if inspect.isclass(thing):
            yield from ((f"{path}.{member}", what) for member, what in _members(thing))


def _members(cls):
    for base in cls.__mro__[1:-1]:
        if base.__module__ == "builtins" or base.__name__ in ("BaseEstimator", "ClassifierMixin"):
            yield f"<{base.__name__}>", "base"
    own = [base for base in cls.__mro__ if base.__module__.startswith("qpmaxsum")]
    fields = (
        [each.name for each in dataclasses.fields(cls)] if dataclasses.is_dataclass(cls) else []
    )
    for name in sorted({name for base in own for name in vars(base)} | set(fields)):
        # scikit-learn adds the set_*_request methods, which differ between its versions.
        if name in _PROTOCOLS or not (name.startswith("_") or name.endswith("_request")):
            member = getattr(cls, name, None)
            is_method = callable(member) and name not in fields
            yield name, parameters(member) if is_method else "attribute"


def attributes(thing):
    """An object's own public attributes, and its readable ones that end in an underscore."""
    listed = {*getattr(thing, "__dict__", ()), *(name for name in dir(thing) if name[-1] == "_")}
    return sorted(name for name in listed if name[0] != "_" and hasattr(thing, name))


def commands(command=main, path="qpmaxsum"):
    """Each command's arguments, written as a function's parameters are, and each of its flags."""
    arguments = [each for each in command.params if isinstance(each, click.Argument)]
    yield path, [f"/{each.name}{'' if each.required else '=None'}" for each in arguments]
    for place, each in enumerate(arguments):
        yield f"{path} argument {place}", _usage(each)
    for each in command.params:
        if isinstance(each, click.Option):
            yield from (
                (f"{path} {flag}", _usage(each)) for flag in each.opts + each.secondary_opts
            )
    for name, each in getattr(command, "commands", {}).items():
        yield from commands(each, f"{path} {name}")


def _usage(parameter):
    is_flag = getattr(parameter, "is_flag", False)
    # Some versions of click mark an absent default by a member of an Enum.
    default = None if isinstance(parameter.default, Enum) else parameter.default
    return {
        "values": 0 if is_flag else parameter.nargs,
        "default": _default(bool(default) if is_flag else default)[1:],
        "required": parameter.required,
        "repeats": parameter.multiple,
        "choices": list(getattr(parameter.type, "choices", ())),
    }
