"""The parser of LIBSVM's rows, against scikit-learn's reader and Python's float."""

import io
from decimal import Decimal, localcontext

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.datasets import load_svmlight_file

from fastsmo._files.libsvm_data import parse_table

FORMS = ["{!r}", "{:g}", "{:.17g}", "{:+.3f}", "{:.19f}", "{:E}", "{:#.0f}"]
numbers = st.one_of(
    st.builds(str.format, st.sampled_from(FORMS), st.floats(-1e300, 1e300) | st.floats(-10, 10)),
    st.builds("{}.{:0{}}".format, st.sampled_from(["", "-", "0", "+007"]), st.integers(0, 10**21), st.integers(1, 30)),
    st.integers(-(2**65), 2**65).map(str),
)


@st.composite
def lines(draw):
    entries = draw(st.dictionaries(st.integers(0, 9) | st.integers(0, 2**31 - 2), numbers, max_size=4))
    words = [draw(numbers), *draw(st.sampled_from([[], ["qid:3"]])), *(f"{j}:{entries[j]}" for j in sorted(entries))]
    before = draw(st.sampled_from(["", "", " ", "\n", "# 1:2 é\n"]))
    after = draw(st.sampled_from(["\n", "\r\n", " \n", "\t# 3:4\n", "#\n"]))
    return before + draw(st.sampled_from([" ", "\t", "  "])).join(words) + after


@settings(max_examples=150, derandomize=True, deadline=None, database=None)
@given(st.lists(lines(), min_size=1, max_size=4), st.booleans())
def test_any_file_reads_as_in_scikit_learn(rows, trimmed):
    text = "".join(rows).encode()
    text = text.rstrip() if trimmed else text
    table, (X, y) = parse_table(text), load_svmlight_file(io.BytesIO(text), zero_based=True)
    assert table.X.shape == X.shape and table.y.tobytes() == y.tobytes() and table.X.data.tobytes() == X.data.tobytes()
    assert (table.X.indices.tolist(), table.X.indptr.tolist()) == (X.indices.tolist(), X.indptr.tolist())


def test_numbers_next_to_a_rounding_boundary():
    """Halfway between two floats, cut to each length: rounding twice would get some of these wrong."""
    random = np.random.default_rng(0)
    values = random.uniform(1, 10, 3000) * 10.0 ** random.integers(-14, 48, 3000)
    with localcontext(prec=200):
        halves = [(Decimal(value) + Decimal(np.nextafter(value, np.inf))) / 2 for value in values.tolist()]
    words = [f"{half:.{digits}e}" for half in halves for digits in range(13, 21)]
    words += [f"{Decimal(word):f}" for word in words]
    words += [str(2**53 + k) for k in range(-2, 4)] + [str(2**64 + k) for k in (-1, 0, 1)]
    assert parse_table("\n".join(words).encode()).y.tolist() == [float(word) for word in words]
