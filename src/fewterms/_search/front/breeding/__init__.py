"""Proposing forms: islands that breed skeletons by least squares."""
