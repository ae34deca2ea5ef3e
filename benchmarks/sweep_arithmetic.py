"""The oracle's arithmetic: arrays of numbers that are each the sum of two doubles, good to about 2^-100.

It shares no code with fastsmo's, and where there is a choice it takes the other way: Veltkamp's split, sums by
extraction, and exponentials from tables that `decimal` computes. Operands are finite, and under 1e290.
"""

import decimal
import functools

import numpy as np

FRACTIONS = 1024  # of one, in the finer table of exponentials
MOST_EXPONENT = 600  # a value under exp(-600) counts as that


def _added(a, b):
    """a + b, and what its rounding lost."""
    total = a + b
    back = total - a
    return total, (a - (total - back)) + (b - back)


def _halves(a):
    spread = (2.0**27 + 1) * a
    leading = spread - (spread - a)
    return leading, a - leading


def _multiplied(a, b):
    """a × b, and what its rounding lost."""
    (a1, a2), (b1, b2), product = _halves(a), _halves(b), a * b
    return product, a1 * b1 - product + a1 * b2 + a2 * b1 + a2 * b2


def _settled(high, low):
    total = high + low
    return Wide(total, low - (total - high))


class Wide:
    """`rounded` is the nearest double, and `rest` what it lacks. The other operand may be an array of doubles."""

    __array_ufunc__ = None  # so that an array on the left leaves the operation to this class

    def __init__(self, rounded, rest=None):
        self.rounded = np.asarray(rounded, float)
        self.rest = np.zeros(self.rounded.shape) if rest is None else rest

    def __getitem__(self, index):
        return Wide(self.rounded[index], self.rest[index])

    def __setitem__(self, index, values):
        self.rounded[index] = values.rounded
        self.rest[index] = values.rest

    def __neg__(self):
        return Wide(-self.rounded, -self.rest)

    def __abs__(self):
        return Wide(abs(self.rounded), np.sign(self.rounded) * self.rest)

    def __add__(self, other):
        if not isinstance(other, Wide):
            high, low = _added(self.rounded, other)
            return _settled(high, low + self.rest)
        high, low = _added(self.rounded, other.rounded)
        return _settled(high, low + (self.rest + other.rest))

    def __sub__(self, other):
        return self + -other

    def __rsub__(self, other):
        return -self + other

    def __mul__(self, other):
        if not isinstance(other, Wide):
            high, low = _multiplied(self.rounded, other)
            return _settled(high, low + self.rest * other)
        high, low = _multiplied(self.rounded, other.rounded)
        return _settled(high, low + (self.rounded * other.rest + self.rest * other.rounded))

    def __truediv__(self, other):
        """0/0 is 0."""
        bottom = np.where(other.rounded != 0, other.rounded, 1)
        first = self.rounded / bottom
        return _settled(first, (self - other * first).rounded / bottom)

    def __matmul__(self, vector):
        return (self * vector).sum()

    __radd__ = __add__
    __rmul__ = __mul__

    def sum(self, axis=-1):
        """The terms' leading bits lie on one grid, so they add exactly (Rump, Ogita and Oishi 2008).

        The error is at most 2^-104 n² times the total size of the n terms.
        """
        grid = np.ldexp(2.0, np.frexp(abs(self.rounded).sum(axis, keepdims=True))[1])
        leading = (grid + self.rounded) - grid
        return Wide(*_added(leading.sum(axis), (self.rounded - leading + self.rest).sum(axis)))

    def sqrt(self):
        first = np.sqrt(self.rounded)
        return _settled(first, (self - product(first, first)).rounded / np.where(first != 0, 2 * first, 1))

    def decay(self):
        """exp(−t) for t ≥ 0, to 2^-84 of itself."""
        whole, change = self._decay_factors()
        return whole + whole * change

    def tanh(self):
        whole, change = (2 * abs(self))._decay_factors()
        fall = (1 - whole) - whole * change  # 1 − exp(−2|x|), with no cancellation near 0
        return fall / (2 - fall) * np.sign(self.rounded)

    def _decay_factors(self):
        """exp(−t) as a × (1 + b), where a is from the tables."""
        t = Wide(np.minimum(self.rounded, MOST_EXPONENT), self.rest * (self.rounded < MOST_EXPONENT))
        steps = np.rint(t.rounded * FRACTIONS)
        units, fractions = np.divmod(steps.astype(int), FRACTIONS)
        r = steps / FRACTIONS - t
        x = r.rounded
        tail = x * x * x / 6 * (1 + x / 4 * (1 + x / 5 * (1 + x / 6 * (1 + x / 7))))
        return _decays(1, MOST_EXPONENT)[units] * _decays(FRACTIONS, FRACTIONS)[fractions], r + r * r * 0.5 + tail


def product(a, b):
    """Of two arrays of doubles."""
    return Wide(*_multiplied(a, b))


def difference(a, b):
    return Wide(*_added(a, -b))


@functools.cache
def _decays(divisor, last):
    """exp(−k / divisor) for k up to the last."""
    with decimal.localcontext(prec=40):
        values = [(decimal.Decimal(-k) / divisor).exp() for k in range(last + 1)]
        return Wide(values, np.array([value - decimal.Decimal(float(value)) for value in values], float))
