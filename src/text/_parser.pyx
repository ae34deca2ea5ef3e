"""Parses rows in LIBSVM's text form: some leading numbers, then index:value entries."""

import numpy as np

from cpython.conversion cimport PyOS_string_to_double
from cpython.exc cimport PyErr_CheckSignals
from libc.math cimport NAN, isfinite
from libc.stdint cimport INT32_MAX, int32_t, int64_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memcmp

from fastsmo._engine._double_double cimport (
    EXTENDED_EPSILON, DoubleDouble, dd_divide, dd_multiply, dd_of, dd_times, two_sum,
)

cdef enum:
    MOST_DIGITS = 19  # that fit in 64 bits
    MOST_POWER = 250  # of ten that keeps a double-double far from overflow and underflow
    MOST_DOUBLE_POWER = 22  # of ten that a double holds exactly

cdef DoubleDouble[MOST_POWER + 1] POWERS, RECIPROCALS
cdef int place
for place in range(MOST_POWER + 1):
    POWERS[place] = dd_times(POWERS[place - 1], 10) if place else dd_of(1)
    RECIPROCALS[place] = dd_divide(dd_of(1), POWERS[place])


class RowError(ValueError):
    """Its args are the cause, the line's number, the line, and the word at fault.

    The cause is "form", "leading", "negative", "large", "finite" or "binary".
    """


cdef inline bint is_blank(char c) noexcept nogil:
    return c == c" " or c == c"\t" or c == c"\f" or c == c"\v"


cdef inline bint ends_row(char c) noexcept nogil:
    return c == c"\n" or c == c"\r" or c == c"#" or c == 0


cdef inline bint is_digit(char c) noexcept nogil:
    return c"0" <= c <= c"9"


cdef inline const char *read_digits(const char *at, uint64_t *number) noexcept nogil:
    """Appends them to the number, which wraps round if they are too many."""
    cdef uint64_t value = number[0]
    while is_digit(at[0]):
        value = 10 * value + <uint64_t>(at[0] - c"0")
        at += 1
    number[0] = value
    return at


cdef inline const char *read_exponent(const char *start, int64_t *power) noexcept nogil:
    """Adds it to the power. Returns NULL for one that has no digits, or many."""
    if start[0] != c"e" and start[0] != c"E":
        return start
    cdef uint64_t size = 0
    cdef const char *first = start + 1 + (start[1] == c"-" or start[1] == c"+")
    cdef const char *end = read_digits(first, &size)
    if not 1 <= end - first <= 4:
        return NULL
    power[0] += -<int64_t>size if start[1] == c"-" else <int64_t>size
    return end


cdef inline bint round_decimal(uint64_t mantissa, int64_t power, double *value) noexcept nogil:
    """Whether one operation could give mantissa × 10^power, correctly rounded."""
    cdef DoubleDouble wide
    cdef double error
    cdef int64_t size = -power if power < 0 else power
    if mantissa <= <uint64_t>1 << 53 and size <= MOST_DOUBLE_POWER:  # both operands are exact (Clinger 1990)
        value[0] = <double>mantissa / POWERS[size].high if power < 0 else <double>mantissa * POWERS[size].high
        return True
    if size > MOST_POWER:
        return False
    # In double-double it is right too, unless it lies within its error of halfway between two doubles.
    wide = two_sum(<double><int64_t>(mantissa >> 32) * 2.0 ** 32, <double><uint32_t>mantissa)
    wide = dd_multiply(wide, RECIPROCALS[size] if power < 0 else POWERS[size])
    error = EXTENDED_EPSILON * wide.high
    value[0] = wide.high + (wide.low + error)
    return value[0] == wide.high + (wide.low - error)


cdef const char *read_number(const char *start, double *value) noexcept:
    """Returns where the number ends, or `start` if there is none. The result is correctly rounded."""
    cdef uint64_t mantissa = 0
    cdef const char *first = start + (start[0] == c"-" or start[0] == c"+")
    cdef const char *point = read_digits(first, &mantissa)
    cdef const char *fraction = point + (point[0] == c".")
    cdef const char *at = read_digits(fraction, &mantissa)
    cdef int64_t digits = (point - first) + (at - fraction), power = fraction - at
    cdef char *end = <char *>start
    while digits > MOST_DIGITS and (first[0] == c"0" or first == point):  # leading zeros take no room
        digits -= first != point
        first += 1
    at = read_exponent(at, &power)
    if at != NULL and 1 <= digits <= MOST_DIGITS and round_decimal(mantissa, power, value):
        value[0] *= 1 - 2 * (start[0] == c"-")
        return at
    try:
        value[0] = PyOS_string_to_double(start, &end, NULL)
    except ValueError:
        return start
    return end


cdef (Py_ssize_t, Py_ssize_t) count_breaks_and_colons(const char *text, Py_ssize_t length) noexcept nogil:
    """In runs whose counts fit in a byte, so that the compiler makes vector code of it."""
    cdef Py_ssize_t k, first, breaks = 0, colons = 0
    cdef uint8_t run_breaks, run_colons
    for first in range(0, length, 240):
        run_breaks = run_colons = 0
        for k in range(first, min(first + 240, length)):
            run_breaks += (text[k] == c"\n") | (text[k] == c"\r")
            run_colons += text[k] == c":"
        breaks = breaks + run_breaks
        colons = colons + run_colons
    return breaks, colons


cdef class Parser:
    """A bytes object ends with a NUL, which stops every loop here."""

    cdef bytes text
    cdef const char *at
    cdef const char *line
    cdef const char *word  # where the number or entry that is being read begins
    cdef Py_ssize_t line_number

    cdef int fail(self, str cause) except -1:
        cdef const char *end = self.line
        cdef const char *word_end = self.at
        while not (end[0] == c"\n" or end[0] == c"\r" or end[0] == 0):
            end += 1
        while not (is_blank(word_end[0]) or ends_row(word_end[0])):
            word_end += 1
        line = self.line[:end - self.line].decode(errors="replace")
        word = self.word[:word_end - self.word].decode(errors="replace")
        raise RowError(cause, self.line_number, line, word)

    cdef inline bint has_word(self) noexcept:
        while is_blank(self.at[0]):
            self.at += 1
        return not ends_row(self.at[0])

    cdef inline bint next_word(self) noexcept:
        cdef bint found = self.has_word()
        self.word = self.at
        return found

    cdef bint next_line(self) except -1:
        """False at the end of the text."""
        cdef const char *end = <const char *>self.text + len(self.text)
        while not (self.at[0] == c"\n" or self.at[0] == c"\r" or self.at[0] == 0):  # a comment
            self.at += 1
        if self.at == end:
            return False
        if self.at[0] == 0:
            self.word = self.at
            self.fail("binary")
        self.at += 1 + (self.at[0] == c"\r" and self.at[1] == c"\n")
        self.line = self.at
        self.line_number = self.line_number + 1
        if self.line_number % 1024 == 0:
            PyErr_CheckSignals()
        return True

    cdef double number(self) except? -1:
        cdef double value = 0
        cdef const char *end = read_number(self.at, &value)
        if end == self.at or not (is_blank(end[0]) or ends_row(end[0])):
            self.fail("form")
        if not isfinite(value):
            self.fail("finite")
        self.at = end
        return value

    cdef int32_t index(self) except -1:
        """Reads its colon too, and any space after that."""
        cdef int64_t value = 0
        cdef bint negative = self.at[0] == c"-"
        self.at += negative or self.at[0] == c"+"
        if not is_digit(self.at[0]):
            self.fail("form")
        while is_digit(self.at[0]):
            value = min(10 * value + (self.at[0] - c"0"), <int64_t>INT32_MAX)
            self.at += 1
        if self.at[0] != c":":
            self.fail("form")
        if value == INT32_MAX or (negative and value):
            self.fail("negative" if negative else "large")
        self.at += 1
        self.has_word()
        return <int32_t>value

    cdef bint at_entry(self) noexcept:
        cdef const char *at = self.at
        while not (is_blank(at[0]) or ends_row(at[0]) or at[0] == c":"):
            at += 1
        return at[0] == c":"

    cdef void skip_query(self) noexcept:
        """SVMlight's qid:N, which LIBSVM has no use for."""
        if self.has_word() and self.at[0] == c"q" and self.at[1] and self.at[2] and not memcmp(self.at, b"qid:", 4):
            while not (is_blank(self.at[0]) or ends_row(self.at[0])):
                self.at += 1


def parse_rows(bytes text not None, Py_ssize_t n_leading, Py_ssize_t first_line=1):
    """The leading numbers by [row, place], the CSR arrays of the entries, and each row's line number.

    A lone leading number that a row lacks is NaN. The indices are in the order in which they were written.
    """
    cdef Parser parser = Parser()
    cdef Py_ssize_t _, column, n_rows = 0, n_entries = 0, n_numbers = 0
    cdef (Py_ssize_t, Py_ssize_t) counts = count_breaks_and_colons(text, len(text))
    cdef Py_ssize_t most_rows = counts[0] + 1, most_entries = counts[1]
    # A row that lacks some is refused unless there is only one, so a short text cannot claim much memory.
    cdef double[::1] leading = np.empty(min(most_rows * n_leading, most_rows + len(text) + n_leading))
    cdef double[::1] values = np.empty(most_entries)
    cdef int32_t[::1] columns = np.empty(most_entries, np.int32)
    cdef int64_t[::1] starts = np.zeros(most_rows + 1, np.int64), lines = np.empty(most_rows, np.int64)
    parser.text = text
    parser.line_number = first_line
    parser.at = parser.line = text
    while True:
        if parser.has_word():
            for _ in range(n_leading):
                if parser.next_word() and not parser.at_entry():
                    leading[n_numbers] = parser.number()
                elif n_leading == 1:
                    leading[n_numbers] = NAN
                else:
                    parser.fail("leading")
                n_numbers += 1
            parser.skip_query()
            while parser.next_word():
                column = parser.index()
                values[n_entries] = parser.number()
                columns[n_entries] = column
                n_entries += 1
            lines[n_rows] = parser.line_number
            starts[n_rows + 1] = n_entries
            n_rows += 1
        if not parser.next_line():
            break
    entries = np.asarray(values)[:n_entries], np.asarray(columns)[:n_entries], np.asarray(starts)[:n_rows + 1]
    return np.asarray(leading)[:n_numbers].reshape(n_rows, n_leading), entries, np.asarray(lines)[:n_rows]
