// Serves requests from many threads, and swaps in each newer model while they run.
//
//   example-serving_threads monday.tare [tuesday.tare ...]

#include <cstdio>
#include <future>
#include <memory>
#include <mutex>
#include <stop_token>
#include <string>
#include <utility>
#include <vector>

#include <tare/error.hpp>
#include <tare/model.hpp>

namespace {

constexpr int kThreads = 4;

// What a request needs. The filter belongs to the model's items, so the two are swapped together.
struct Release {
  tare::FactorModel model;
  tare::RecommendOptions options;
};

// A request keeps the release that it started with, and the last one to finish frees it.
class LiveRelease {
 public:
  std::shared_ptr<const Release> get() const {
    const std::scoped_lock lock(mutex_);
    return current_;
  }
  void set(std::shared_ptr<const Release> next) {
    const std::scoped_lock lock(mutex_);
    current_.swap(next);
  }

 private:
  mutable std::mutex mutex_;
  std::shared_ptr<const Release> current_;
};

// All that is slow happens here, while the old release still serves.
std::shared_ptr<const Release> prepare(tare::Context& context, const std::string& path) {
  // One upload serves every context on that device.
  const tare::FactorModel model = tare::load_model(path).on_device(context).factors(context);
  const tare::PreparedFilter in_stock(model, {.deny = {"sold-out"}});
  auto release =
      std::make_shared<const Release>(Release{model, {.count = 3, .prepared = in_stock}});
  // A model's first two requests fill its caches.
  for (int request = 0; request < 2; ++request) {
    tare::recommend(context, model, model.user_ids().name(0), release->options);
  }
  return release;
}

// Answers every kThreads-th of `users` again and again, and returns the last round's answers.
std::string serve(const LiveRelease& live, const tare::Ids& users, int first,
                  const std::stop_token& stop) {
  // The requests are what runs in parallel, so each keeps to one core.
  tare::Context context({.threads = 1});
  while (true) {
    const bool last_round = stop.stop_requested();
    std::string answers;
    for (int index = first; index < users.size(); index += kThreads) {
      const auto release = live.get();
      // A user whom this model lacks gets the popular items.
      const tare::Ranking top =
          tare::recommend(context, release->model, users.name(index), release->options);
      answers.append(users.name(index)).append(top.popular ? " (popular):" : ":");
      for (const tare::Scored& item : top.items) answers.append(" ").append(item.id);
      answers.append("\n");
    }
    if (last_round) return answers;
  }
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc < 2) throw tare::InvalidInput("usage: example-serving_threads MODEL.tare...");
  tare::Context context;
  LiveRelease live;
  live.set(prepare(context, argv[1]));
  const tare::Ids users = live.get()->model.user_ids();

  std::stop_source stop;
  std::vector<std::future<std::string>> threads(kThreads);
  for (int first = 0; first < kThreads; ++first) {
    threads[first] = std::async(std::launch::async, serve, std::cref(live), std::cref(users), first,
                                stop.get_token());
  }
  for (int next = 2; next < argc; ++next) {
    try {
      live.set(prepare(context, argv[next]));
    } catch (const std::exception& error) {
      std::fprintf(stderr, "the old model stays: %s\n", error.what());
    }
  }
  stop.request_stop();
  for (auto& thread : threads) std::fputs(thread.get().c_str(), stdout);
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
