"""`fastsmo run` puts this folder on PYTHONPATH. It holds nothing else, so that it hides none of a program's modules."""
