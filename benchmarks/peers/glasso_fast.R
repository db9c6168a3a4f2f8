# glassoFast with the diagonal unpenalised, at the tightest threshold that leaves it no more accurate than asked.
# Arguments: a file of doubles holding the correlation matrix, its order, the penalty, a KKT violation.
library(glassoFast)

arguments <- commandArgs(trailingOnly = TRUE)
p <- as.integer(arguments[2])
S <- matrix(readBin(arguments[1], "double", p * p), p)
rho <- matrix(as.numeric(arguments[3]), p, p)
diag(rho) <- 0

violation <- function(K) {
  G <- solve(K) - S
  max(ifelse(K != 0, abs(G - rho * sign(K)), abs(G) - rho))
}

chosen <- NULL
for (threshold in 10^seq(-1, -8, by = -0.25)) {
  reached <- violation(glassoFast(S, rho, thr = threshold)$wi)
  if (reached < as.numeric(arguments[4]) && !is.null(chosen)) break
  chosen <- c(threshold, reached)
}
seconds <- replicate(3, {
  start <- Sys.time()
  glassoFast(S, rho, thr = chosen[1])
  as.numeric(Sys.time() - start, units = "secs")
})
cat(sprintf('{"seconds": %g, "violation": %g}\n', min(seconds), chosen[2]))
