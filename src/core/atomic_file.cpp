#include "core/atomic_file.hpp"

#include <algorithm>
#include <cerrno>
#include <random>
#include <system_error>
#include <utility>

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/checks.hpp"

namespace tare {
namespace detail {

/// What an `OutputGroup` holds back.
struct StagedFiles {
  StagedFiles* outer = nullptr;
  std::vector<AtomicFile> files;
  std::vector<std::filesystem::path> missing_folders;
  std::vector<std::string> warnings;
  bool wrote_standard_output = false;

  // What a full disk can fail comes before the first old file is replaced.
  void publish() {
    for (AtomicFile& file : files) file.name_temporarily();
    for (const std::filesystem::path& folder : missing_folders) {
      std::error_code error;
      std::filesystem::create_directory(folder, error);
      if (!error) continue;
      throw IoError(fmt::format("cannot make the folder {}: {}", folder.string(), error.message()));
    }
    for (AtomicFile& file : files) file.replace_target();
  }
};

namespace {

thread_local StagedFiles* open_group = nullptr;

constexpr mode_t kNewFileMode = 0666;

std::string last_error() { return std::generic_category().message(errno); }

// A link keeps pointing at the file that it names.
std::filesystem::path resolved(const std::filesystem::path& path) {
  std::error_code error;
  auto target = std::filesystem::weakly_canonical(std::filesystem::absolute(path, error), error);
  require(!error, "cannot write {}: {}", path.string(), error.message());
  return target.has_filename() ? target : target.parent_path();
}

// Where a file waits for its name: in its own folder, unless that is yet to be made.
std::filesystem::path staging_folder(const std::filesystem::path& target) {
  std::filesystem::path folder = target.parent_path();
  for (const StagedFiles* group = open_group; group != nullptr; group = group->outer) {
    if (std::ranges::count(group->missing_folders, folder) > 0) return folder.parent_path();
  }
  return folder;
}

std::filesystem::path temporary_for(const std::filesystem::path& target) {
  std::random_device random;
  return staging_folder(target) / fmt::format(".tare-{:08x}{:08x}.tmp", random(), random());
}

std::string link_to(int descriptor) { return fmt::format("/proc/self/fd/{}", descriptor); }

// A file with no name, or -1 where one cannot be made or could not be named later.
int open_unnamed(const std::filesystem::path& folder) {
  const int descriptor = open(folder.c_str(), O_TMPFILE | O_WRONLY | O_CLOEXEC, kNewFileMode);
  if (descriptor < 0 || access(link_to(descriptor).c_str(), F_OK) == 0) return descriptor;
  close(descriptor);
  return -1;
}

bool is_standard_output(const struct stat& file) {
  struct stat output{};
  return fstat(STDOUT_FILENO, &output) == 0 && output.st_dev == file.st_dev &&
         output.st_ino == file.st_ino;
}

// C0 and DEL, and C1 as UTF-8 has it, become question marks. Line ends and tabs stay.
std::string without_control_codes(std::string_view bytes) {
  std::string safe;
  for (const char byte : bytes) {
    const auto code = static_cast<unsigned char>(byte);
    if (code >= 0x80 && code < 0xa0 && safe.ends_with('\xc2')) {
      safe.back() = '?';
    } else {
      safe += (code < ' ' && byte != '\n' && byte != '\t') || code == 0x7f ? '?' : byte;
    }
  }
  return safe;
}

}  // namespace

AtomicFile::AtomicFile(const std::filesystem::path& path) : name_(path.string()) {
  require(!path.empty(), "the output path is empty");
  struct stat existing{};
  const bool exists = stat(path.c_str(), &existing) == 0;
  if (exists && is_standard_output(existing)) {
    // Replacing it would lose what follows.
    descriptor_ = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0);
    for (StagedFiles* group = open_group; group != nullptr; group = group->outer) {
      group->wrote_standard_output = true;
    }
  } else if (exists && !S_ISREG(existing.st_mode)) {
    descriptor_ = open(path.c_str(), O_WRONLY | O_CLOEXEC);
  } else {
    require(path.has_filename(), "cannot write {}: it names a folder", name_);
    target_ = resolved(path);
    descriptor_ = open_unnamed(staging_folder(target_));
    if (descriptor_ < 0) {
      temporary_ = temporary_for(target_);
      descriptor_ = open(temporary_.c_str(), O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, kNewFileMode);
    }
    if (descriptor_ >= 0 && exists) fchmod(descriptor_, existing.st_mode);
  }
  if (descriptor_ < 0) refuse("cannot write {}: {}", name_, last_error());
}

AtomicFile::AtomicFile(AtomicFile&& other) noexcept
    : name_(std::move(other.name_)),
      target_(std::move(other.target_)),
      temporary_(std::exchange(other.temporary_, {})),
      descriptor_(std::exchange(other.descriptor_, -1)) {}

AtomicFile::~AtomicFile() {
  if (descriptor_ >= 0) close(descriptor_);
  if (!temporary_.empty()) unlink(temporary_.c_str());
}

void AtomicFile::write(std::string_view bytes) {
  std::string safe;
  if (target_.empty() && isatty(descriptor_) != 0) bytes = safe = without_control_codes(bytes);
  while (!bytes.empty()) {
    const ssize_t written = ::write(descriptor_, bytes.data(), bytes.size());
    if (written < 0 && errno != EINTR) fail();
    if (written > 0) bytes.remove_prefix(written);
  }
}

void AtomicFile::commit() {
  if (target_.empty()) return;
  if (fsync(descriptor_) != 0) fail();
  if (open_group != nullptr) {
    open_group->files.push_back(std::move(*this));
    return;
  }
  name_temporarily();
  replace_target();
}

// A link cannot replace a file, so the name comes in two steps.
void AtomicFile::name_temporarily() {
  if (!temporary_.empty()) return;
  temporary_ = temporary_for(target_);
  if (linkat(AT_FDCWD, link_to(descriptor_).c_str(), AT_FDCWD, temporary_.c_str(),
             AT_SYMLINK_FOLLOW) != 0) {
    fail();
  }
}

void AtomicFile::replace_target() {
  if (rename(temporary_.c_str(), target_.c_str()) != 0) fail();
  temporary_.clear();
}

void AtomicFile::fail() const {
  throw IoError(fmt::format("cannot write {}: {}", name_, last_error()));
}

OutsideOutputGroup::OutsideOutputGroup() : group_(std::exchange(open_group, nullptr)) {}
OutsideOutputGroup::~OutsideOutputGroup() { open_group = group_; }

void warn_of_output(const std::string& warning) {
  for (StagedFiles* group = open_group; group != nullptr; group = group->outer) {
    group->warnings.push_back(warning);
  }
}

}  // namespace detail

OutputGroup::OutputGroup() : staged_(std::make_unique<detail::StagedFiles>()) {
  staged_->outer = std::exchange(detail::open_group, staged_.get());
}

OutputGroup::~OutputGroup() { detail::open_group = staged_->outer; }

void OutputGroup::add_folder(const std::filesystem::path& folder) {
  const std::filesystem::path path = detail::resolved(folder);
  std::error_code error;
  if (std::filesystem::is_directory(path, error)) return;
  detail::require(!std::filesystem::exists(path, error),
                  "cannot make the folder {}: a file has that name", folder.string());
  staged_->missing_folders.push_back(path);
}

void OutputGroup::commit() {
  if (detail::StagedFiles* outer = staged_->outer) {
    std::ranges::move(staged_->files, std::back_inserter(outer->files));
    std::ranges::move(staged_->missing_folders, std::back_inserter(outer->missing_folders));
  } else {
    staged_->publish();
  }
  staged_->files.clear();
  staged_->missing_folders.clear();
}

bool OutputGroup::wrote_standard_output() const { return staged_->wrote_standard_output; }
const std::vector<std::string>& OutputGroup::warnings() const { return staged_->warnings; }

}  // namespace tare
