"""What a backend needs to keep the matrices of `product` in its own form."""

from wordclock.backends.base import Floats

FIXED_MATRICES = 16  # a job uses five


class SameArray:
    """A key that stands for one array object, whatever its values."""

    def __init__(self, array: Floats) -> None:
        self.array = array

    def __hash__(self) -> int:
        return id(self.array)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, SameArray) and other.array is self.array
