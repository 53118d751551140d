"""Reading the daemons' JSON from the nodes."""
