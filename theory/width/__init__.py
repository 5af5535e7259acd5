"""Width: wide layers look alike by chance."""
