"""A Job in, a Result out, through a Runner: on this machine, over SSH or on Ray."""
