"""The releases of a helmfile, as helmfile itself gives them, and edits of their values."""
