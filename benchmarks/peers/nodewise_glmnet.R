# Nodewise lasso logistic regression with EBIC (gamma 0.25) and the AND rule: IsingFit's method,
# scored from glmnet's own deviance. Arguments: CSV files of 0/1 columns.
suppressMessages(library(glmnet))

nodewise <- function(x, gamma = 0.25) {
  p <- ncol(x)
  chosen <- matrix(FALSE, p, p)
  # glmnet refuses a response with fewer than two cases in a class.
  for (j in which(pmin(colSums(x), colSums(1 - x)) > 1)) {
    path <- glmnet(x[, -j], x[, j], family = "binomial")
    ebic <- deviance(path) + path$df * (log(nrow(x)) + 2 * gamma * log(p - 1))
    chosen[j, -j] <- path$beta[, which.min(ebic)] != 0
  }
  chosen & t(chosen)
}

runs <- lapply(commandArgs(trailingOnly = TRUE), function(file) {
  x <- as.matrix(read.csv(file, header = FALSE, colClasses = "numeric"))
  seconds <- system.time(graph <- nodewise(x))[["elapsed"]]
  list(seconds = seconds, edges = unname(which(graph & upper.tri(graph), arr.ind = TRUE)) - 1)
})
cat(jsonlite::toJSON(runs, auto_unbox = TRUE), "\n")
