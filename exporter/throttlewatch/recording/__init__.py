"""The format of recordings, and their playback."""
