from collections.abc import Collection

from pairstat._typing import Ints, Label

def number_objects(array: Collection[object]) -> tuple[Ints, list[Label]]: ...
