# How often the 95% intervals of Tare and of R's survey cover the mean score of California's
# schools, on the same samples. Both use Student's t with the design's degrees of freedom.
#
#   Rscript bench/peers/coverage.R TARE [SAMPLES]
suppressMessages(library(survey))
data(api)
arguments <- commandArgs(trailingOnly = TRUE)
samples <- if (length(arguments) > 1) as.integer(arguments[2]) else 1000
schools <- apipop[c("dnum", "stype", "api99", "meals", "ell", "api00")]
truth <- mean(schools$api00)
totals <- colSums(model.matrix(~stype + api99 + meals + ell, schools))
paths <- file.path(tempdir(), c("sample.csv", "schools.csv"))
write.csv(schools[c("stype", "api99", "meals", "ell")], paths[2], row.names = FALSE)

from <- function(rows, size, stratum = 1) {
  cbind(rows, stratum = stratum, fpc = size, pw = size / length(unique(rows$unit)))
}
draw <- function(rows, count, ...) {
  from(cbind(rows[sample(nrow(rows), count), ], unit = seq_len(count)), nrow(rows), ...)
}
designs <- list(
  simple = function() draw(schools, 200),
  stratified = function() {
    counts <- c(E = 100, H = 50, M = 50)
    parts <- split(schools, schools$stype)
    do.call(rbind, lapply(names(counts), function(h) draw(parts[[h]], counts[h], h)))
  },
  cluster = function() {
    districts <- unique(schools$dnum)
    rows <- schools[schools$dnum %in% sample(districts, 15), ]
    from(cbind(rows, unit = rows$dnum), length(districts))
  })

tare_covers <- function(...) {
  text <- suppressWarnings(system2(arguments[1], c(
    "estimate", paths[1], ..., "--outcome api00 --base-weights pw --cluster unit --strata stratum",
    "--fpc fpc --device cpu --threads 1 --json"), stdout = TRUE, stderr = FALSE))
  ends <- as.numeric(sub('.*: (.*),', "\\1", grep('"(lower|upper)"', text, value = TRUE)))
  ends[1] < truth & truth < ends[2]
}
survey_covers <- function(make) {
  tryCatch({
    design <- make()
    ends <- confint(svymean(~api00, design), df = degf(design))
    ends[1] < truth & truth < ends[2]
  }, condition = function(failure) NA)
}

set.seed(1)
for (name in names(designs)) {
  hits <- t(replicate(samples, {
    rows <- designs[[name]]()
    write.csv(rows, paths[1], row.names = FALSE)
    design <- svydesign(id = ~unit, strata = ~stratum, weights = ~pw, fpc = ~fpc, data = rows, nest = TRUE)
    c(tare = tare_covers(), survey = survey_covers(function() design),
      tare_raked = tare_covers(paths[2], "--means --method rake"),
      survey_raked = survey_covers(function() calibrate(design, ~stype + api99 + meals + ell, totals, calfun = "raking")),
      tare_default = tare_covers(paths[2]))
  }))
  solved <- complete.cases(hits)
  cat(name, "samples:", sum(solved), "that both could rake\n")
  print(round(100 * colMeans(hits[solved, ]), 1))
}
