// Every collective call opens with a round of headers, in which a process announces either the
// size of its piece or an error. A process that has failed joins the next such round with its
// error, so all stop at the same point.

#include "parallel/team.hpp"

#include <algorithm>
#include <cstdint>
#include <exception>
#include <new>
#include <numeric>

#include "core/checks.hpp"
#include "parallel/route.hpp"

namespace tare {
namespace detail {
namespace {

using Incoming = Communicator::Incoming;
using Outgoing = Communicator::Outgoing;

// Marks an error that every process knows of, so that enclosing calls do not announce it again.
struct Announced {};

template <class Kind>
struct AnnouncedError : Kind, Announced {
  using Kind::Kind;
};

struct ErrorKind {
  bool (*matches)(const std::exception*);
  void (*raise)(const std::string&);
};

template <class Caught, class Thrown = Caught>
constexpr ErrorKind kErrorKind{
    [](const std::exception* error) { return dynamic_cast<const Caught*>(error) != nullptr; },
    [](const std::string& message) { throw AnnouncedError<Thrown>(message); }};

constexpr ErrorKind kErrorKinds[] = {kErrorKind<InvalidInput>,
                                     kErrorKind<Infeasible>,
                                     kErrorKind<Diverged>,
                                     kErrorKind<OutOfMemory>,
                                     kErrorKind<DeviceError>,
                                     kErrorKind<IoError>,
                                     kErrorKind<Cancelled>,
                                     kErrorKind<std::bad_alloc, OutOfMemory>,
                                     kErrorKind<std::exception, Error>};

constexpr Index kNoError = -1;

struct RoundHeader {
  Index bytes = 0;         // Of the piece, or of the error's message.
  Index error = kNoError;  // Into kErrorKinds.
};

// Exchanges pieces whose sizes all sides know. This process's own is copied, unless it is in place.
void move_pieces(Communicator& communicator, std::vector<Outgoing> to, std::vector<Incoming> from) {
  const Outgoing own = std::exchange(to[communicator.index()], {});
  const Incoming own_place = std::exchange(from[communicator.index()], {});
  if (own.data() != own_place.data()) std::ranges::copy(own, own_place.begin());
  communicator.exchange(to, from);
  count_traffic(to, from);
}

[[noreturn]] void raise_first(Communicator& communicator, const std::vector<RoundHeader>& headers,
                              const std::string& own_message) {
  const int count = communicator.count();
  std::vector<std::string> messages(count);
  std::vector<Incoming> from(count);
  int first = count;
  for (int p = 0; p < count; ++p) {
    if (headers[p].error == kNoError) continue;
    first = std::min(first, p);
    messages[p].resize(headers[p].bytes);
    from[p] = std::as_writable_bytes(std::span(messages[p]));
  }
  move_pieces(communicator, std::vector<Outgoing>(count, std::as_bytes(std::span(own_message))),
              from);
  const bool unanimous = std::ranges::count(messages, messages[first]) == count;
  kErrorKinds[headers[first].error].raise(
      unanimous ? messages[first] : fmt::format("{} (on process {})", messages[first], first));
  std::terminate();
}

// Returns the size that each process announced to this one, or throws the first error among them.
std::vector<Index> announce(Communicator& communicator, const std::vector<RoundHeader>& mine,
                            const std::string& message = "") {
  const int count = communicator.count();
  std::vector<RoundHeader> theirs(count);
  std::vector<Outgoing> to(count);
  std::vector<Incoming> from(count);
  for (int p = 0; p < count; ++p) {
    to[p] = std::as_bytes(std::span(&mine[p], 1));
    from[p] = std::as_writable_bytes(std::span(&theirs[p], 1));
  }
  move_pieces(communicator, to, from);
  std::vector<Index> sizes(count);
  for (int p = 0; p < count; ++p) {
    if (theirs[p].error != kNoError) raise_first(communicator, theirs, message);
    sizes[p] = theirs[p].bytes;
  }
  return sizes;
}

void announce_success(Communicator& communicator) {
  announce(communicator, std::vector<RoundHeader>(communicator.count()));
}

void announce_error(Communicator& communicator, const std::exception& error) {
  const bool host_full = dynamic_cast<const std::bad_alloc*>(&error) != nullptr;
  const std::string message = host_full ? "the machine is out of memory" : error.what();
  const auto* kind =
      std::ranges::find_if(kErrorKinds, [&](const ErrorKind& k) { return k.matches(&error); });
  const RoundHeader header{std::ssize(message), kind - std::begin(kErrorKinds)};
  announce(communicator, std::vector<RoundHeader>(communicator.count(), header), message);
}

}  // namespace

void Team::require_alone(std::string_view what) const {
  require(alone(), "{} runs in one process only, and this job has {}", what, count());
}

void Team::require_equal_lengths(bool equal) {
  require(equal, "the processes disagree on an array's length; give all the same options");
}

void Team::run_together(const std::function<void()>& body) const {
  if (alone()) return body();
  try {
    body();
  } catch (const Announced&) {
    throw;
  } catch (const std::exception& error) {
    announce_error(*communicator_, error);
  } catch (...) {
    announce_error(*communicator_, Error("an exception of unknown type was thrown"));
  }
  announce_success(*communicator_);
}

std::vector<Index> Team::exchange_bytes(
    std::vector<Outgoing> to, const std::function<Incoming(std::size_t)>& make_room) const {
  if (alone()) {
    std::ranges::copy(to[0], make_room(to[0].size()).begin());
    return {std::ssize(to[0])};
  }
  std::vector<RoundHeader> headers(count());
  for (int p = 0; p < count(); ++p) headers[p].bytes = std::ssize(to[p]);
  std::vector<Index> sizes = announce(*communicator_, headers);
  Incoming room = make_room(std::reduce(sizes.begin(), sizes.end()));
  announce_success(*communicator_);  // Making room can fail too.
  std::vector<Incoming> from(count());
  for (int p = 0; p < count(); ++p) {
    from[p] = room.first(sizes[p]);
    room = room.subspan(sizes[p]);
  }
  move_pieces(*communicator_, std::move(to), std::move(from));
  return sizes;
}

void Team::complete_bytes(Queue& queue, std::byte* values, const std::vector<Index>& bounds) const {
  if (alone()) return;
  const Index begin = bounds[index()];
  const Index end = bounds[index() + 1];
  const Route route(*this, queue, bounds);
  // Without NCCL a GPU's array goes through the host, so that any MPI will do.
  const bool stages = queue.on_gpu() && !route.between_gpus();
  const std::shared_ptr<void> staged = stages ? queue.pinned(bounds.back()) : nullptr;
  std::byte* moved = staged ? static_cast<std::byte*>(staged.get()) : values;
  if (staged) queue.download(moved + begin, values + begin, end - begin);
  std::vector<Incoming> from(count());
  for (int p = 0; p < count(); ++p) from[p] = {moved + bounds[p], moved + bounds[p + 1]};
  const std::vector<Outgoing> to(count(), from[index()]);
  if (route.between_gpus()) return route.exchange(to, from);
  announce_success(*communicator_);
  move_pieces(*communicator_, to, from);
  if (!staged) return;
  queue.upload(values + bounds[0], moved + bounds[0], begin - bounds[0]);
  queue.upload(values + end, moved + end, bounds.back() - end);
}

Share Team::share(Index rows) const {
  const std::vector<Index> sizes = gather_each(rows);
  return {std::reduce(sizes.begin(), sizes.begin() + index()), rows,
          std::reduce(sizes.begin(), sizes.end())};
}

void Team::add_names(std::span<const std::string_view> names, Ids& all) const {
  std::string text;
  std::vector<std::size_t> sizes;
  sizes.reserve(names.size());
  for (const std::string_view name : names) {
    text += name;
    sizes.push_back(name.size());
  }
  const std::vector<char> bytes = gather(text);
  sizes = gather(sizes);
  std::vector<std::string_view> received(sizes.size());
  for (std::size_t at = 0, begin = 0; at < sizes.size(); begin += sizes[at++]) {
    received[at] = {bytes.data() + begin, sizes[at]};
  }
  all.add_all(received);
}

std::vector<std::string> Team::merge(const std::vector<std::string>& sentences) const {
  Ids all;
  add_names(std::vector<std::string_view>(sentences.begin(), sentences.end()), all);
  std::vector<std::string> merged(all.size());
  for (std::int32_t at = 0; at < all.size(); ++at) merged[at] = all.name(at);
  return merged;
}

}  // namespace detail

void together(Context& context, const std::function<void()>& body) {
  detail::team_of(context).together(body);
}

}  // namespace tare
