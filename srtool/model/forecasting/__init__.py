"""A forecasting model: its clock, the past that its formula reads, and the way forward."""
