"""Turns the CityFlow simulator's road networks and flows into SUMO scenarios."""
