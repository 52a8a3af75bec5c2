"""One package for each kind of task. Each only builds, binds inputs and launches."""
