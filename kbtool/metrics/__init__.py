"""The quantities that detectors and probe claims read: raw counters under short names, and what follows from them."""
