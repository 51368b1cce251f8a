"""The scikit-learn selectors."""
