"""Running long work: threads, clusters, progress and time limits."""
