from tests.support.answers import prices

__all__ = ["prices"]
