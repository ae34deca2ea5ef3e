"""Each kernel, the layouts of rows, and the back ends that compute kernel products."""
