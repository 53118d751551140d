"""Results as text, Markdown and JSON. Nothing here decides."""
