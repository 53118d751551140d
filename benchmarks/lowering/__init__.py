"""Are lowered and added values safe? `python -m benchmarks.lowering`."""
