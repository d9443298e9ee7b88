#pragma once

#include <cstddef>
#include <vector>

namespace tare::emulator {

/// Repeats a call's host side without its kernels, which take nearly all of the emulator's time.
/// The host sees the device only through downloads, so a call that is given the same downloads
/// takes the same path. One rehearsal at a time, on one thread.
class Rehearsal {
 public:
  /// Starts to record the downloads.
  Rehearsal();
  Rehearsal(const Rehearsal&) = delete;
  Rehearsal& operator=(const Rehearsal&) = delete;
  ~Rehearsal();

  /// From here on kernels are skipped, and downloads give what was recorded, from the first.
  void replay();

  static bool skips_kernels();
  /// Records a download that has just filled `bytes`, or puts the recorded one in its place.
  static void pass_download(void* bytes, std::size_t count);

 private:
  std::vector<std::vector<char>> downloads_;
  bool replaying_ = false;
  std::size_t next_ = 0;
};

}  // namespace tare::emulator
