#include <cstdio>
#include <exception>
#include <new>
#include <optional>

#include "commands.hpp"

namespace tare::cli {
namespace {

struct Command {
  const char* name;
  void (*run)(Job&);  ///< Null for a group, which comes before its commands.
  const char* summary;
  const char* example;
};

// In the order of the help.
constexpr Command kCommands[] = {
    {"devices", devices_command, "List the devices, and say why CUDA is unusable if it is",
     "tare devices"},
    {"demo", demo_command,
     "Choose weights for a rating log, train with and without them, and compare",
     "tare demo train.csv recent.csv"},
    {"split", split_command, "Split a log into rows to train on and rows to test on",
     "tare split ratings.csv train.csv test.csv --latest 5"},
    {"weigh", weigh_command, "Weigh rows so that they resemble a target sample or given margins",
     "tare weigh survey.csv census.csv --columns age,region --max-weight 5 -o weights.csv"},
    {"estimate", estimate_command,
     "Estimate means, shares, totals and treatment effects, with standard errors",
     "tare estimate survey.csv --margins margins.csv --outcome income --base-weights pw "
     "--cluster tract"},
    {"validate", validate_command, "Say whether weighting helps a model, and which weighting",
     "tare validate train.csv recent.csv --coordinates t,us --strengths 10,100"},
    {"fit", nullptr, "Train a model", "tare fit mf train.csv -o movies.tare"},
    {"fit mf", fit_mf_command, "Biased matrix factorization of ratings",
     "tare fit mf train.csv --adapt next --rank 64 -o movies.tare"},
    {"fit svdpp", fit_svdpp_command, "SVD++: ratings, and which items each user has rated",
     "tare fit svdpp train.csv --rank 50 --tune -o movies.tare"},
    {"fit pu", fit_pu_command, "Matrix completion from clicks, plays or purchases",
     "tare fit pu plays.csv --rank 128 --adapt future -o music.tare"},
    {"fit pu-linear", fit_pu_linear_command,
     "A linear classifier from positive and unlabelled rows",
     "tare fit pu-linear customers.svm --bags 20 -o customers.tare"},
    {"fit imc", fit_imc_command,
     "Inductive completion: scores new users and items from their features",
     "tare fit imc train.csv --item-features films.csv --tune -o films.tare"},
    {"fit fm", fit_fm_command, "A factorization machine, for regression or classification",
     "tare fit fm train.csv --user-features users.csv --item-features items.csv -o fm.tare"},
    {"update", update_command, "Add new rows, with their new users and items, to a model",
     "tare update music.tare today.csv -o music.tare"},
    {"predict", predict_command, "Write a model's prediction for each row",
     "tare predict movies.tare pairs.csv -o predictions.csv"},
    {"evaluate", evaluate_command, "Measure a model on labelled rows",
     "tare evaluate movies.tare test.csv"},
    {"recommend", recommend_command, "List the best unseen items for one user, some or all",
     "tare recommend movies.tare --user 196 -k 10"},
    {"explain", explain_command, "List the items of a user's history behind a score",
     "tare explain movies.tare --user 196 --item 50"},
    {"similar", similar_command, "List the items or words nearest to one, or to each, by cosine",
     "tare similar movies.tare 50 -k 5"},
    {"embed", embed_command, "Train word vectors on text",
     "tare embed corpus.txt.gz --size 100 -o words.vec"},
    {"export", export_command, "Write a model's numbers as .npy and its ids as text",
     "tare export movies.tare -o movies"},
    {"graph", graph_command, "Build a similarity graph from a table of features",
     "tare graph films.csv --neighbors 10 -o edges.csv"},
};

ExitStatus run_program(Job& job) {
  void (*run)(Job&) = nullptr;
  for (const Command& command : kCommands) {
    if (job.add_command(command.name, command.summary, command.example)) run = command.run;
  }
  if (run != nullptr) {
    run(job);
    return job.status;
  }
  if (!job.parse(job.leads())) return done;
  if (job.leads()) fmt::print(stderr, "{}", job.help());
  return bad_input;
}

}  // namespace
}  // namespace tare::cli

int main(int argc, char** argv) {
  using namespace tare::cli;
  std::optional<Job> job;
  const auto complain = [&](const char* message, ExitStatus status) {
    const std::string text = printable(job ? job->in_flags(message) : message);
    if (job) job->clear_progress();
    if (!job || job->leads()) std::fprintf(stderr, "tare: %s\n", text.c_str());
    return status;
  };
  try {
    return run_program(job.emplace(argc, argv));
  } catch (const tare::InvalidInput& error) {
    return complain(error.what(), bad_input);
  } catch (const tare::Infeasible& error) {
    return complain(error.what(), unsolved);
  } catch (const tare::Diverged& error) {
    return complain(error.what(), unsolved);
  } catch (const std::bad_alloc&) {
    return complain("this machine is out of memory", failed);
  } catch (const std::exception& error) {
    return complain(error.what(), failed);
  }
}
