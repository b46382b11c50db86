"""What a controller sees of the traffic: functions from the true snapshot to the one that sensors would give."""
