"""`install --adopt`: taking over a cluster that somebody built by hand."""
