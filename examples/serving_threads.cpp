// Serves one model from many threads. They share the model, and each has a context of its own.
//
//   example-serving_threads movies.tare

#include <cstdio>
#include <fstream>
#include <future>
#include <iterator>
#include <span>
#include <string>
#include <vector>

#include <tare/error.hpp>
#include <tare/recommend.hpp>

namespace {

constexpr int kThreads = 4;

// Stands in for a database or an object store: Tare needs only the model's bytes.
std::vector<char> fetch(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  if (!file) throw tare::InvalidInput("cannot read " + path);
  return {std::istreambuf_iterator<char>(file), {}};
}

// Answers every kThreads-th user, from `first` on.
std::string serve(const tare::FactorModel& model, int first) {
  // The requests are what runs in parallel, so each keeps to one core.
  tare::Context context({.threads = 1});
  std::string answers;
  for (int index = first; index < model.user_ids().size(); index += kThreads) {
    const std::string_view user = model.user_ids().name(index);
    answers.append(user).append(":");
    for (const tare::Scored& item : tare::recommend(context, model, user, {.count = 3}).items)
      answers.append(" ").append(item.id);
    answers.append("\n");
  }
  return answers;
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 2) throw tare::InvalidInput("usage: example-serving_threads MODEL.tare");
  const std::vector<char> blob = fetch(argv[1]);

  // One upload serves every context on that device.
  tare::Context context;
  const auto model = tare::FactorModel::load(std::as_bytes(std::span(blob))).on_device(context);

  std::vector<std::future<std::string>> threads(kThreads);
  for (int first = 0; first < kThreads; ++first)
    threads[first] = std::async(std::launch::async, serve, std::cref(model), first);
  for (auto& thread : threads) std::fputs(thread.get().c_str(), stdout);
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
