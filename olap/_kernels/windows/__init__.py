"""The kernels of the Window operator."""
