"""Development tools: the simulator, training of the default model, and benchmarks."""
