"""What a run folder records. Imports no TensorFlow."""
