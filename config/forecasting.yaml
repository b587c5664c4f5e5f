# The forecasting track: snakemake forecasts --configfile config/forecasting.yaml
# docs/forecasts.md says where the sets come from.
forecasting:
  # It holds SET.csv.gz, with the columns series and value, each series in order of time.
  folder: data/forecasting
  # Without conda, the Python of an environment that has statsforecast.
  statsforecast_python: .venv-statsforecast/bin/python

  # The last `horizon` values are the test. `season` scales the errors, and is told to the peers.
  # With `every: n`, a set or a contestant takes only every nth series.
  sets:
    m4_hourly: {horizon: 48, season: 24}
    tourism_monthly: {horizon: 24, season: 12}
    tourism_quarterly: {horizon: 8, season: 4}
    m3_monthly: {horizon: 18, season: 12}

  # A `model` is one of statsforecast's.
  contestants:
    srtool: {}
    srtool-by: {pooled: true}
    seasonal-naive: {model: SeasonalNaive}
    auto-theta: {model: AutoTheta, every: 20}
    auto-ets: {model: AutoETS, every: 20}
    auto-arima: {model: AutoARIMA, every: 200}
