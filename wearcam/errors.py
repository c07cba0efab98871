"""The one exception that commands turn into a plain message and exit status 2."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pydantic import ValidationError


class WearcamError(Exception):
    """Something that the user can put right. The message gives the cause and the fix."""


def first_problem(error: "ValidationError") -> str:
    """The place and cause of a validation error, on one line."""
    problem = error.errors()[0]
    place = ".".join(map(str, problem["loc"]))
    cause = problem["msg"].removeprefix("Value error, ")
    return f"{place}: {cause}" if place else cause


def cause_of(error: Exception) -> str:
    """What went wrong, without the error number or the file name, which may be a URL with a password."""
    return getattr(error, "strerror", None) or str(error) or type(error).__name__
