"""Lays out what the questions and the statistics have found: figures, tables and the PDF."""
