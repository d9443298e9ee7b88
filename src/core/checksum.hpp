#pragma once

#include <cstdint>
#include <string_view>

namespace tare::detail {

/// The CRC-32 of gzip and PNG, continued over `bytes`. It starts from 0.
std::uint32_t extend_checksum(std::uint32_t checksum, std::string_view bytes);

}  // namespace tare::detail
