"""Following the advice of an error message, as a user would."""

import ast
import re

import pytest


def refusal(call, *arguments, **options):
    """The message with which a call is refused."""
    with pytest.raises(ValueError) as caught:
        call(*arguments, **options)
    return str(caught.value)


def as_advised(option, call, *arguments, which=0, **options):
    """Make a call that must be refused, and make it again with the value that the message offers for ``option``."""
    message = refusal(call, *arguments, **options)
    offered = re.findall(rf"\b{option}=(\[.*?\]|\{{.*?\}}|'\w+'|False)", message)
    assert offered, message
    return call(*arguments, **options | {option: ast.literal_eval(offered[which])})
