from tests.plan.conftest import ask, files, server  # noqa: F401
