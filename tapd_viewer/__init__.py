"""The viewer: Python answers from the store, and the page in `page/` draws."""
