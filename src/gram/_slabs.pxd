from fastsmo._engine._gram cimport Gram
from fastsmo._engine._runtime cimport Team
from fastsmo._engine._simd cimport Index

cdef object sum_slabs(Gram source, const Index[::1] order, Index stride, Team team)
