#pragma once

#include "tare/mf.hpp"
#include "tare/pu.hpp"
#include "tare/svdpp.hpp"

#include "flags.hpp"

namespace tare::cli {

/// The flags that shape a factorization, for a command that trains one without saving it.
template <class Options>
void declare_options(Flags& flags, Options& options) {
  Fields table = fields(options);
  std::erase_if(table, [](const Field& field) {
    return field.name == "tune" || field.name == "adapt" ||
           field.name.find('.') != std::string::npos;
  });
  flags.add(table);
}

}  // namespace tare::cli
