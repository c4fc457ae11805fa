"""Methods that find a good labeling and a true bound on the best one."""
