# R's survey, as surveys.py calls it.
#
#   survey.R replicates SAMPLE MARGINS    prints the seconds, peak bytes, mean and standard error
#   survey.R read SAMPLE WEIGHTS SCALES   prints the standard error that svrepdesign finds
suppressMessages(library(survey))
arguments <- commandArgs(trailingOnly = TRUE)
sample <- read.csv(arguments[2], stringsAsFactors = TRUE)

if (arguments[1] == "read") {
  scales <- read.csv(arguments[4])
  design <- svrepdesign(data = cbind(sample, read.csv(arguments[3])), weights = ~weight,
                        repweights = "rep[0-9]+", type = "other", scale = scales$scale[1],
                        rscales = scales$rscale, mse = TRUE)
  cat(sprintf("%.10g", SE(svymean(~y, design))))
} else {
  margins <- read.csv(arguments[3])
  columns <- unique(margins$column)
  counts <- lapply(columns, function(name) {
    setNames(margins[margins$column == name, c("level", "share")], c(name, "Freq"))
  })
  seconds <- system.time({
    design <- svydesign(id = ~district, weights = ~pw, data = sample)
    design <- as.svrepdesign(design, type = "subbootstrap", replicates = 200, mse = TRUE)
    design <- rake(design, lapply(columns, reformulate), counts,
                   control = list(maxit = 100, epsilon = 1e-6))
    mean <- svymean(~y, design)
  })[["elapsed"]]
  peak <- sub("\\D*(\\d+).*", "\\1", grep("VmHWM", readLines("/proc/self/status"), value = TRUE))
  cat(seconds, sprintf("%.0f", 1024 * as.numeric(peak)), coef(mean), SE(mean))
}
