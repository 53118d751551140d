"""One change as a kubectl line, a patch, or an edit of YAML in place. Nothing here runs it."""
