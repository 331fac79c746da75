"""What the page may ask, as JSON. `page/core/types.js` gives each answer's shape."""
