"""fastsmo's model files and LIBSVM's."""
