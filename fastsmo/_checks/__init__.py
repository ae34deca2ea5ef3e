"""Arguments, settings and stored values, checked on their way in."""
