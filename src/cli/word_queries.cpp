#include "word_queries.hpp"

#include "tare/model_file.hpp"
#include "tare/word_vectors.hpp"

namespace tare::cli {
namespace {

// A pipe is not looked into, since it can be read only once.
bool is_model(const std::filesystem::path& path) {
  if (path.extension() == ".tare") return true;
  try {
    return std::filesystem::is_regular_file(path) && !model_kind(path).empty();
  } catch (const InvalidInput&) {
    return false;
  }
}

ReadOptions reading(Job& job) {
  return {.threads = job.threads(),
          .on_warning = [&job](const std::string& message) { job.warn(message); }};
}

Report as_report(const char* name, const WordTestScore& test) {
  return {{name, test.score}, {"coverage", test.coverage}, {"used", test.used}};
}

}  // namespace

void NearestWords::declare(Flags& flags) {
  flags.option("--plus", plus_,
               "With word vectors: words to add, as in king --plus woman --minus man");
  flags.option("--minus", minus_, "With word vectors: words to take away");
}

bool NearestWords::applies(const Job& job, const std::string& path) {
  if (is_model(path)) {
    job.refuse({"--plus", "--minus"}, "does not apply to a model");
    return false;
  }
  job.refuse({"--users", "--allow", "--allow-file", "--deny", "--deny-file", "--new-items",
              "--new-item-weights", "--new-users", "--new-user-weights"},
             "does not apply to " + path + ", which is not a model");
  return true;
}

Report NearestWords::run(Job& job, const std::string& path, const std::string& word,
                         std::int32_t count) const {
  std::vector<std::string> like = plus_;
  like.push_back(word);
  const WordVectors vectors = read_word_vectors(path, reading(job));
  Report items = Report::array();
  for (const Scored& near : nearest_words(job.context(), vectors, like, minus_, count)) {
    items.push_back({{"id", near.id}, {"score", shortest(near.score)}});
  }
  return {{"items", items}};
}

void WordTests::declare(Flags& flags) {
  flags.input("--pairs", pairs_path_, "With word vectors: lines of two words and their similarity",
              Need::optional);
  flags.input("--analogies", analogies_path_,
              "With word vectors: lines of four words, a is to b as c is to d", Need::optional);
}

bool WordTests::applies(const Job& job) const {
  if (pairs_path_.empty() && analogies_path_.empty()) {
    if (job.given("TEST")) return false;
    throw InvalidInput("TEST is required, or for word vectors --pairs or --analogies; see --help");
  }
  if (!pairs_path_.empty() && !analogies_path_.empty()) {
    throw InvalidInput("give one of --pairs and --analogies");
  }
  job.refuse({"TEST", "--weights", "--count", "--min-value"},
             "does not apply to --pairs or --analogies");
  return true;
}

Report WordTests::run(Job& job, const std::string& path) const {
  const WordVectors vectors = read_word_vectors(path, reading(job));
  if (!pairs_path_.empty()) {
    return as_report("spearman", evaluate_word_pairs(job.context(), vectors,
                                                     read_word_pairs(pairs_path_, reading(job))));
  }
  return as_report("accuracy", evaluate_analogies(job.context(), vectors,
                                                  read_analogies(analogies_path_, reading(job))));
}

}  // namespace tare::cli
