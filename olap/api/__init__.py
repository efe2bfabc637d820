"""The Python interface: connections, results, and frames and values on their way in and out."""
