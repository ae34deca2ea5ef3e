"""Any bytes are refused, or read as a plain Python reader reads them. Under the sanitizers, this finds overruns."""

import math
import random
import re

import pytest

from fastsmo._engine._parser import RowError, parse_rows

NUMBER = rb"[+-]?(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][+-]?\d+)?"
BLANK, END = rb"[ \t\f\v]", rb"(?:[ \t\f\v]+|$)"
ENTRY = rb"(\+?\d+|-0+):%s*(%s)%s" % (BLANK, NUMBER, END)
PIECES = [*(bytes([byte]) for byte in b"0159 \t\f\n\r:#.-+eEq\0\xff_x,"), b"qid:", b"qi", b"nan", b"inf", b"1e999"]
PIECES += [b" 7:1", b"\r\n", b"9" * 20, b"0" * 30, b"2147483646", b"2147483647", b"1e-400"]
SEEDS = [b"", b"%s1:0.5 3:-2e-3\n%s2:1\n", b"%sqid:4 0:.25 10: 7. # a:b\r\n\r\n%s", b"%s\n%s5:0.12345678901234567890"]


def plain_reading(text, n_leading):
    """Each row's line number, leading numbers and entries; or None for a text that breaks a rule."""
    rows = []
    for number, line in enumerate(re.split(rb"\r\n|\r|\n", text), 1):
        if not (line := line.partition(b"#")[0].strip()):
            continue
        leading = rb"(?:%s%s){%d,%d}" % (NUMBER, END, n_leading if n_leading > 1 else 0, n_leading)
        if not (match := re.fullmatch(rb"(%s)(?:qid:\S*%s)?((?:%s)*)" % (leading, END, ENTRY), line)):
            return None
        first, entries = (
            list(map(float, match[1].split())),
            [(int(j), float(x)) for j, x in re.findall(ENTRY, match[2])],
        )
        if any(map(math.isinf, first)) or any(j >= 2**31 - 1 or math.isinf(x) for j, x in entries):
            return None
        rows.append((number, first or [math.nan], entries))
    return None if b"\0" in text else rows


def compiled_reading(text, n_leading):
    try:
        leading, (values, columns, starts), lines = parse_rows(text, n_leading)
    except RowError:
        return None
    entries = list(zip(columns.tolist(), values.tolist(), strict=True))
    return [(line, leading[k].tolist(), entries[starts[k] : starts[k + 1]]) for k, line in enumerate(lines.tolist())]


@pytest.mark.parametrize("n_leading", [1, 3])
def test_mutated_files(n_leading):
    chance, accepted = random.Random(n_leading), 0
    for _ in range(8000):
        text = chance.choice(SEEDS).replace(b"%s", b"-1.5 " * n_leading)
        for _ in range(chance.randint(1, 4)):
            place = chance.randint(0, len(text))
            piece = chance.choice(PIECES) if chance.random() < 0.9 else chance.randbytes(chance.randint(0, 3))
            text = text[:place] + piece + text[place + chance.choice([0, 0, 1, 3, 999]) :]
        # Python's own allocator serves short texts, and would hide the end of one from AddressSanitizer.
        text = b" " * 512 + text
        found = compiled_reading(text, n_leading)
        assert repr(found) == repr(plain_reading(text, n_leading)), text
        accepted += found is not None
    assert 800 < accepted < 7200


@pytest.mark.parametrize("n_leading", [1, 2, 1999])
@pytest.mark.parametrize("unit", [b"1\n", b"1\r", b"1 ", b"1:1\n", b"1:1 ", b":", b"\n", b"1", b"qid:"])
def test_the_densest_texts_fit_the_arrays(unit, n_leading):
    for count in (0, 1, 2, 1999, 5000):
        text = (unit * count).rstrip()
        assert repr(compiled_reading(text, n_leading)) == repr(plain_reading(text, n_leading))
