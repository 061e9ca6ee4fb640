#include "harness/workload/protocol/arrivals.h"

#include <numbers>

namespace quotarig::workload {
namespace {

// Avoids libm, whose last bit depends on the CPU and which every pod would have to load.
// REQUIRES: 0 < x <= 1.
double ComputeNaturalLog(double x) {
  int doublings = 0;
  for (; x < std::numbers::sqrt2 / 2; x *= 2) ++doublings;
  const double ratio = (x - 1) / (x + 1);
  double series = 0;  // of atanh(ratio) / ratio
  for (int odd = 23; odd > 0; odd -= 2) series = series * ratio * ratio + 1.0 / odd;
  return 2 * ratio * series - doublings * std::numbers::ln2;
}

}  // namespace

ArrivalGenerator::ArrivalGenerator(const scenario::Play& play, Instant start, Random random)
    : play_(play), random_(random), last_arrival_(start) {
  if (play.repeat.duration) end_ = SaturatingAdd(start, *play.repeat.duration);
}

std::optional<Instant> ArrivalGenerator::Next(Instant now) {
  last_arrival_ =
      play_.every ? SaturatingAdd(last_arrival_, NextInterarrivalTime(*play_.every)) : now;
  if (end_ ? last_arrival_ >= *end_ : arrival_count_ == play_.repeat.count) return std::nullopt;
  ++arrival_count_;
  return last_arrival_;
}

Duration ArrivalGenerator::NextInterarrivalTime(Duration mean) {
  if (play_.arrival == scenario::Play::Arrival::kFixed)
    return arrival_count_ == 0 ? Duration() : mean;
  const double interarrival_time =
      -ComputeNaturalLog(1 - random_.NextDouble()) * static_cast<double>(mean.count()) + 0.5;
  return interarrival_time < 0x1p63 ? Duration(static_cast<int64_t>(interarrival_time))
                                    : Duration::max();
}

}  // namespace quotarig::workload
