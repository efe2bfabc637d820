"""Runs one statement: leads it through the stages, and keeps the state that statements share."""
