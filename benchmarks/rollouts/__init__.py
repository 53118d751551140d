"""Generated rollouts, played on a real control plane and compared with what `audit` says."""
