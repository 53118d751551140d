"""`try`: resizes one running replica, measures it, and puts it back."""
