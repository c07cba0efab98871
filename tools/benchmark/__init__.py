"""CPU time, delay and memory, as ratios in one run."""
