"""From a pod's diagnosis to commands, warnings and coincidences."""
