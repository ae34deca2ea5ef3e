from fastsmo._engine._gram import Gram
from fastsmo._engine._rows import Rows
from fastsmo._kernels.kernels import Kernel

def feature_gram(rows: Rows, kernel: Kernel) -> Gram: ...
