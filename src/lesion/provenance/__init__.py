"""Receipts, code fingerprints and atomic writes."""
