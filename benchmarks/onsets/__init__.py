"""Whether `report` names what began the throttling, on histories of real servers."""
