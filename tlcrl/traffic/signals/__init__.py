"""One model of a signal, from its programs to the lights that it may show. Nothing here needs SUMO."""
