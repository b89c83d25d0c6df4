"""What the compiler needs told: platforms, precision, unrolling, batching and kernels."""
