"""Tables over data that the engine does not own: frames, Parquet, CSV and number series."""
