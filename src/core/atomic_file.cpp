#include "core/atomic_file.hpp"

#include <cerrno>
#include <random>
#include <system_error>

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/checks.hpp"

namespace tare::detail {
namespace {

constexpr mode_t kNewFileMode = 0666;

std::string last_error() { return std::generic_category().message(errno); }

std::filesystem::path temporary_beside(const std::filesystem::path& target) {
  std::random_device random;
  return target.parent_path() / fmt::format(".tare-{:08x}{:08x}.tmp", random(), random());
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
    descriptor_ =
        fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0);  // Replacing it would lose what follows.
  } else if (exists && !S_ISREG(existing.st_mode)) {
    descriptor_ = open(path.c_str(), O_WRONLY | O_CLOEXEC);
  } else {
    std::error_code error;  // A link keeps pointing at the file that it names.
    target_ = std::filesystem::weakly_canonical(std::filesystem::absolute(path, error), error);
    require(!error, "cannot write {}: {}", name_, error.message());
    descriptor_ = open_unnamed(target_.parent_path());
    if (descriptor_ < 0) {
      temporary_ = temporary_beside(target_);
      descriptor_ = open(temporary_.c_str(), O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, kNewFileMode);
    }
    if (descriptor_ >= 0 && exists) fchmod(descriptor_, existing.st_mode);
  }
  if (descriptor_ < 0) refuse("cannot write {}: {}", name_, last_error());
}

AtomicFile::~AtomicFile() {
  close(descriptor_);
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
  if (temporary_.empty()) {
    // A link cannot replace a file, so the name comes in two steps.
    temporary_ = temporary_beside(target_);
    if (linkat(AT_FDCWD, link_to(descriptor_).c_str(), AT_FDCWD, temporary_.c_str(),
               AT_SYMLINK_FOLLOW) != 0) {
      fail();
    }
  }
  if (rename(temporary_.c_str(), target_.c_str()) != 0) fail();
  temporary_.clear();
}

void AtomicFile::fail() const {
  throw IoError(fmt::format("cannot write {}: {}", name_, last_error()));
}

}  // namespace tare::detail
