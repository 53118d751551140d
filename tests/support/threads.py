import contextlib
import threading


@contextlib.contextmanager
def repeating(step, every):
    """Meanwhile, a thread calls `step` after each pause of so many seconds."""
    stop = threading.Event()

    def repeat():
        while not stop.wait(every):
            step()

    thread = threading.Thread(target=repeat)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()
