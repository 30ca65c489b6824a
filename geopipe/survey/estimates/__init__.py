"""From observations to the estimates of cells, plots and photos."""
