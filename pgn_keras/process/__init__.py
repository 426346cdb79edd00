"""Set-up that concerns the whole process."""
