#pragma once

// Each is measured on first use, as the best of a few tries, whatever the scale.

namespace tare::bench {

/// Bytes read plus bytes written, each second.
double copy_bandwidth();

/// Exponentials each second.
double exp2_rate();

}  // namespace tare::bench
