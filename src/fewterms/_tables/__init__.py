"""From a user's file to a model's inputs, with a reason for everything that is left out.

`reading` turns a file into a grid, in which `layout` finds a `Table` of named cells. `columns`
gives each column a type, and `dataset` decides which columns and rows a model gets.
"""
