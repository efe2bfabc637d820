"""The compiled code that touches rows. It knows buffers and physical types, and no SQL."""
