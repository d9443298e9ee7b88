// For ThreadSanitizer: runs many jobs at once, each on two threads with a threaded context of its
// own, over shared inputs and one shared model. Each must give what it gives when it runs alone.
// Lock-free SGD races by design, so it keeps to one thread a context.

#include <cstdio>
#include <fstream>
#include <functional>
#include <future>
#include <latch>
#include <random>
#include <string>
#include <thread>
#include <vector>

#include <tare/tare.hpp>

namespace {

using tare::Context;
using Answer = tare::Array<float>;

struct Job {
  std::string name;
  std::function<Answer(Context&)> run;
  int threads = 2;
};

// Long enough to be read, binned and trained on in several pieces.
void write_log(const char* path, int rows, int first_day) {
  std::mt19937 random(rows);
  std::ofstream file(path);
  file << "user,item,rating,time\n";
  for (int row = 0; row < rows; ++row) {
    const auto user = random() % 2000, item = random() % 300, day = first_day + random() % 100;
    file << 'u' << user << ",i" << item << ',' << 1 + (user + item) % 5 << ','
         << 1600000000 + 86400 * day << '\n';
  }
}

Answer copy_of(tare::View<float> values) { return Answer(values.to_vector()); }

struct Inputs {
  tare::RatingLog log = tare::read_ratings("log.csv");
  tare::RatingLog recent = tare::read_ratings("recent.csv");
  tare::Table source = tare::read_table("source.csv");
  tare::Table target = tare::read_table("target.csv");
};

std::vector<Job> reading_jobs() {
  return {
      {"read_ratings", [](Context&) { return Answer(tare::read_ratings("log.csv").values); }},
      {"read_table",
       [](Context&) {
         const tare::Table table = tare::read_table("log.csv");
         const std::vector<double>& ratings = table.at("rating").numbers;
         return Answer(std::vector<float>(ratings.begin(), ratings.end()));
       }},
      {"an error",
       [](Context&) {
         try {
           tare::read_ratings("missing.csv");
         } catch (const tare::InvalidInput&) {
           return Answer(std::vector<float>{1});
         }
         return Answer();
       }},
  };
}

std::vector<Job> weighting_jobs(const Inputs& in, const tare::Coordinates& coordinates) {
  std::vector<Job> jobs{
      {"soft_match", [&](Context& c) { return tare::soft_match(c, coordinates).weights; }},
      {"rating_coordinates",
       [&](Context& c) {
         return tare::soft_match(c, tare::rating_coordinates(c, in.log, in.recent)).weights;
       }},
  };
  using enum tare::RatioMethod;
  for (const tare::RatioMethod method : {logistic, kmm, kliep, ulsif}) {
    const tare::RatioOptions options{
        .method = method, .max_passes = 5, .features = {.columns = {"rating", "time"}}};
    jobs.push_back({tare::name_of(method), [&in, options](Context& c) {
                      return tare::estimate_ratio(c, in.source, in.target, options).weights;
                    }});
  }
  return jobs;
}

std::vector<Job> training_jobs(const tare::RatingLog& log) {
  const auto mf = [&](tare::Solver solver) {
    return [&log, solver](Context& c) {
      const auto fitted = tare::fit_mf(c, log, {.rank = 8, .solver = solver, .iterations = 2});
      return copy_of(fitted.model.item_factors().values);
    };
  };
  return {
      {"fit_mf by ALS", mf(tare::Solver::als)},
      {"fit_mf by CG", mf(tare::Solver::cg)},
      {"fit_mf by SGD", mf(tare::Solver::sgd), 1},
      {"fit_pu",
       [&](Context& c) {
         const auto fitted = tare::fit_pu(c, log, {.rank = 8, .iterations = 2});
         return copy_of(fitted.model.item_factors().values);
       }},
      {"fit_svdpp",
       [&](Context& c) {
         return tare::fit_svdpp(c, log, {.rank = 4, .iterations = 1}).model.predict(c, log).values;
       }},
      {"fit_fm",
       [&](Context& c) {
         const tare::FmOptions options{.rank = 2, .solver = tare::Solver::als, .iterations = 1};
         return tare::fit_fm(c, log, options).model.predict(c, log).values;
       }},
  };
}

std::vector<Job> serving_jobs(const tare::FactorModel& model, const tare::RatingLog& recent) {
  return {
      {"predict", [&](Context& c) { return model.predict(c, recent).values; }},
      {"recommend_all", [&](Context& c) { return tare::recommend_all(c, model).scores; }},
      {"recommend and similar_items",
       [&](Context& c) {
         std::vector<float> best;
         for (int index = 0; index < 20; ++index) {
           best.push_back(tare::recommend(c, model, model.user_ids().name(index)).items[0].score);
           best.push_back(
               tare::similar_items(c, model, model.item_ids().name(index)).items[0].score);
         }
         return Answer(best);
       }},
      {"fold_in_users",
       [&](Context& c) {
         return copy_of(tare::fold_in_users(c, model, recent).model.user_factors().values);
       }},
      {"save and load",
       [&](Context&) {
         model.save("shared.tare");
         return copy_of(tare::FactorModel::load("shared.tare").item_factors().values);
       }},
  };
}

// The answer outlives its context, and is dropped on another thread.
Answer answer_of(const Job& job) {
  Context context({.threads = job.threads});
  return job.run(context);
}

// All at once comes first, so that whatever is set up on first use is set up concurrently.
int count_failures(const std::vector<Job>& jobs) {
  constexpr int kCopies = 2;
  std::latch start(kCopies * std::ssize(jobs));
  std::vector<std::future<Answer>> running;
  for (std::size_t index = 0; index < kCopies * jobs.size(); ++index) {
    running.push_back(std::async(std::launch::async, [&, index] {
      start.arrive_and_wait();
      return answer_of(jobs[index / kCopies]);
    }));
  }
  for (const auto& answer : running) answer.wait();

  int failures = 0;
  for (std::size_t index = 0; index < jobs.size(); ++index) {
    const std::vector<float> alone = answer_of(jobs[index]).to_vector();
    for (int copy = 0; copy < kCopies; ++copy) {
      if (running[kCopies * index + copy].get().to_vector() == alone && !alone.empty()) continue;
      std::printf("%s gives another answer among other jobs\n", jobs[index].name.c_str());
      ++failures;
    }
  }
  return failures;
}

}  // namespace

int main() {
  write_log("log.csv", 80000, 0);
  write_log("recent.csv", 5000, 20);
  write_log("source.csv", 600, 0);
  write_log("target.csv", 400, 20);
  int failures = count_failures(reading_jobs());

  const Inputs inputs;
  Context context;
  const auto coordinates = tare::rating_coordinates(context, inputs.log, inputs.recent);
  const auto model = tare::fit_mf(context, inputs.log, {.rank = 8, .iterations = 2}).model;
  std::vector<Job> jobs = reading_jobs();
  for (const auto& more : {weighting_jobs(inputs, coordinates), training_jobs(inputs.log),
                           serving_jobs(model, inputs.recent)}) {
    jobs.insert(jobs.end(), more.begin(), more.end());
  }
  failures += count_failures(jobs);
  return failures == 0 ? 0 : 1;
}
