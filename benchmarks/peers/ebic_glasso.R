# qgraph's EBICglasso with its defaults. Arguments: CSV files of continuous columns.
suppressMessages(library(qgraph))

runs <- lapply(commandArgs(trailingOnly = TRUE), function(file) {
  x <- as.matrix(read.csv(file, header = FALSE, colClasses = "numeric"))
  seconds <- system.time(weights <- suppressWarnings(EBICglasso(cor(x), n = nrow(x))))[["elapsed"]]
  list(seconds = seconds, edges = unname(which(weights != 0 & upper.tri(weights), arr.ind = TRUE)) - 1)
})
cat(jsonlite::toJSON(runs, auto_unbox = TRUE), "\n")
