from tests.support.answers import prices  # noqa: F401
