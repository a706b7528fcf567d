"""Power, delay and false alarms of the drift tests, on batches, timelines and streams."""
