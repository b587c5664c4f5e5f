"""From a table of series to a forecasting model. `run` joins the stages."""
