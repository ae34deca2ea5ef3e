"""How estimators and fits are pickled."""


class PlainPickle:
    """A base for the classes whose pickles must keep opening."""
