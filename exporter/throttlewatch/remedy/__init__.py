"""From a diagnosis and the pod's spec to the changes that fix it. No I/O."""
