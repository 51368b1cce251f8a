"""Filling the holes of a template, such as f and g in `f(T)*s/(s + g(i))`."""
