# qgraph's EBICglasso with its defaults.
# Arguments: a file of doubles holding the correlation matrix, its order, the sample size.
suppressMessages(library(qgraph))

arguments <- commandArgs(trailingOnly = TRUE)
p <- as.integer(arguments[2])
S <- matrix(readBin(arguments[1], "double", p * p), p)

seconds <- Inf
for (run in 1:2) {
  start <- Sys.time()
  weights <- suppressMessages(suppressWarnings(EBICglasso(S, n = as.numeric(arguments[3]))))
  seconds <- min(seconds, as.numeric(Sys.time() - start, units = "secs"))
}
cat(sprintf('{"seconds": %g, "edges": %d}\n', seconds, sum(weights[upper.tri(weights)] != 0)))
