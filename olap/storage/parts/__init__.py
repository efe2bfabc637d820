"""A part's bytes: how they are written, verified, cached and visited."""
