"""The statistics behind a verdict. Plain Python, so that the backtest runs exactly what the product runs."""
