#pragma once

#include <stdexcept>

#include "tare/export.hpp"

namespace TARE_API tare {

/// The base of every exception that Tare throws. `what()` names the cause in a user's terms.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// An option, an array or a file is wrong. For a file, the message has its name and the line.
class InvalidInput : public Error {
 public:
  using Error::Error;
};

/// No weights can meet the constraints. The message names the constraints that conflict.
class Infeasible : public Error {
 public:
  using Error::Error;
};

/// Training produced numbers that are not finite.
class Diverged : public Error {
 public:
  using Error::Error;
};

/// The device, or the context's memory limit, has no room. The context stays usable.
class OutOfMemory : public Error {
 public:
  using Error::Error;
};

/// A GPU that was asked for is unusable, or a call to it failed.
class DeviceError : public Error {
 public:
  using Error::Error;
};

/// The system failed a read or a write, as on a full disk. Existing files are unchanged.
class IoError : public Error {
 public:
  using Error::Error;
};

/// The context's monitor asked to stop.
class Cancelled : public Error {
 public:
  using Error::Error;
};

}  // namespace tare
