"""The translating gateway: routes, guards, cache and policies."""
