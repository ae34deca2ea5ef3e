from fastsmo._gram import Gram
from fastsmo._kernels import Kernel
from fastsmo._rows import Rows

def feature_gram(rows: Rows, kernel: Kernel) -> Gram: ...
