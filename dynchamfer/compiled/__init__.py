"""What the kernels stand on: the compiler's settings, vector operations and a thread pool."""
