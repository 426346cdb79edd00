"""--mode=experiment: many runs that differ in a few flags, trained, scored and compared."""
