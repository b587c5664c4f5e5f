"""How a fit is scored: a module for each task, with a function `scores(observed, predicted)`.

Models are ranked by the score named `r2`, in which 1 is perfect and 0 is no skill. An edit to a
module here refits its own task alone, and nothing here comes from the engine.
"""
