"""What the learners see of a frame: numbers for each region, and for each pixel."""
