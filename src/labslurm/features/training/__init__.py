"""What a training job counts on at its node: shared memory, limits and a driver that CUDA can use."""
