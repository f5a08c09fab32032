"""Ordinal soft labels: true_class x class tables, and targets made from them."""
