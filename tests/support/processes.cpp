#include "support/processes.hpp"

#include <algorithm>
#include <condition_variable>
#include <exception>
#include <memory>
#include <mutex>
#include <stdexcept>
#include <thread>

#include "tare/devices.hpp"

namespace tare::test {
namespace {

class Meeting {
 public:
  explicit Meeting(int count) : posted(count) {}

  void wait_for_all() {
    std::unique_lock lock(lock_);
    const int round = round_;
    if (++arrived_ == std::ssize(posted)) {
      arrived_ = 0;
      ++round_;
      changed_.notify_all();
    }
    changed_.wait(lock, [&] { return round_ != round || deserted_; });
    if (round_ == round) throw std::logic_error("a process waits for one that has ended");
  }

  void leave() {
    const std::scoped_lock lock(lock_);
    deserted_ = true;
    changed_.notify_all();
  }

  std::vector<std::span<const Communicator::Outgoing>> posted;

 private:
  std::mutex lock_;
  std::condition_variable changed_;
  int arrived_ = 0;
  int round_ = 0;
  bool deserted_ = false;
};

class ThreadCommunicator final : public Communicator {
 public:
  ThreadCommunicator(Meeting& meeting, int index) : meeting_(&meeting), index_(index) {}

  int index() const override { return index_; }
  int count() const override { return static_cast<int>(meeting_->posted.size()); }

  void exchange(std::span<const Outgoing> to, std::span<const Incoming> from) override {
    meeting_->posted[index_] = to;
    meeting_->wait_for_all();
    bool agree = true;
    for (int p = 0; p < count() && agree; ++p) {
      const Outgoing piece = meeting_->posted[p][index_];
      agree = piece.size() == from[p].size();
      if (agree) std::ranges::copy(piece, from[p].begin());
    }
    meeting_->wait_for_all();
    if (!agree) throw std::logic_error("the processes are in different collective calls");
  }

 private:
  Meeting* meeting_;
  int index_;
};

}  // namespace

void on_processes(int count, const ContextOptions& options,
                  const std::function<void(Context&)>& body) {
  Meeting meeting(count);
  std::vector<std::exception_ptr> failures(count);
  const auto play = [&](int index) {
    try {
      ContextOptions own = options;
      own.threads = 1;
      if (own.device == Device::cuda && count <= gpu_count()) own.gpu_index = index;
      own.communicator = std::make_shared<ThreadCommunicator>(meeting, index);
      Context context(own);
      body(context);
    } catch (...) {
      failures[index] = std::current_exception();
    }
    meeting.leave();
  };
  {
    std::vector<std::jthread> threads;
    threads.reserve(count);
    for (int index = 0; index < count; ++index) threads.emplace_back(play, index);
  }
  for (const std::exception_ptr& failure : failures) {
    if (failure) std::rethrow_exception(failure);
  }
}

}  // namespace tare::test
