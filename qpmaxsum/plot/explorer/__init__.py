"""`plot.explore`: the rounds of a fit, recorded and laid out as one interactive page."""
