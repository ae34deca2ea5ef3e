"""The PyTorch tests have their own make target, so that the rest need no PyTorch."""

from importlib.util import find_spec

collect_ignore = [] if find_spec("torch") else ["pytorch"]
