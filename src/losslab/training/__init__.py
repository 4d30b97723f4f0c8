"""From jobs to finished run folders, with Lightning."""
