from typing import Any

from pairstat._typing import Ints

def number_objects(array: Any) -> tuple[Ints, list[Any]]: ...
