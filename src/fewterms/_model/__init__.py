"""The statistical model under everything: observations, likelihoods, forms and their fit."""
