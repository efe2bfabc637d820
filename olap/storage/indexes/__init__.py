"""The indexes of a part, and the pruning of granules by them."""
