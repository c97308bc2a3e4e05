"""Figures, tables and the PDF."""
