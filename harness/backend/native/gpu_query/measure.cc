// The queries that run kernels: `examine` and `size`.
#include <array>
#include <map>
#include <stdexcept>

#include "harness/backend/native/gpu_query/queries.h"
#include "harness/workload/program/kernel_launcher.h"

namespace quotarig::gpu_query {
namespace {

using namespace std::chrono_literals;
using abi::Rounds;
using workload::KernelCalibration;
using workload::LaunchShape;

Rounds ScaleRounds(Rounds rounds, double factor) {
  return {static_cast<float>(rounds.compute * factor), static_cast<float>(rounds.memory * factor)};
}

double ToNanoseconds(Duration span) { return static_cast<double>(span.count()); }

class KernelTimer {
 public:
  KernelTimer(const MeasurementRequest& request, std::string_view code)
      : request_(request),
        api_(LoadHipWithSingleGpu()),
        launcher_(api_, code),
        stream_(api_.hipStreamCreateWithFlags.CallForResult(hip::kStreamNonBlocking)),
        events_{api_.hipEventCreateWithFlags.CallForResult(0U),
                api_.hipEventCreateWithFlags.CallForResult(0U)} {}

  bool ExecutesKernels() { return launcher_.ExecutesKernelCode(stream_); }

  // Finds the hardware CU id of each mask bit. Each bit gets a kCodeBits-wide code, and for each
  // binary digit a probe runs with the mask of the bits whose code has that digit set. The probes
  // that reach a CU then give its code. Codes are scrambled because a mask that excludes a whole
  // XCD runs unmasked there.
  bool FindCuIds(std::span<uint16_t> cu_ids) {
    constexpr uint32_t kCodeBits = 10;
    constexpr uint32_t kPrime = 1021;
    const uint32_t mask_bit_count = request_.mask_bit_count;
    if (mask_bit_count >= kPrime ||
        launcher_.ProbeCuIds(stream_, request_.grid.cu_count).size() != mask_bit_count)
      return false;
    const auto encode_bit = [](uint32_t bit) { return (bit + 1) * 389 % kPrime; };
    std::map<uint32_t, uint32_t> code_by_cu_id;
    for (uint32_t digit = 0; digit < kCodeBits; ++digit) {
      std::vector<uint32_t> mask((mask_bit_count + 31) / 32);
      for (uint32_t bit = 0; bit < mask_bit_count; ++bit) {
        mask[bit / 32] |= (encode_bit(bit) >> digit & 1) << bit % 32;
      }
      for (const uint32_t cu_id : ProbeCuIds(mask)) code_by_cu_id[cu_id] |= 1U << digit;
    }
    std::map<uint32_t, uint32_t> cu_id_by_code;
    for (const auto& [cu_id, code] : code_by_cu_id) cu_id_by_code[code] = cu_id;
    for (uint32_t bit = 0; bit < mask_bit_count; ++bit) {
      if (!cu_id_by_code.contains(encode_bit(bit))) return false;
      cu_ids[bit] = static_cast<uint16_t>(cu_id_by_code[encode_bit(bit)]);
    }
    return true;
  }

  // Compute-bound and memory-bound workgroups overlap, so a mixed shape is measured directly.
  KernelCalibration Calibrate(LaunchShape shape) {
    if (const auto cached = calibrations_.find(shape); cached != calibrations_.end())
      return cached->second;
    const double bound = shape.memory_bound;
    Rounds mix{bound < 1 ? 1.0F : 0, bound > 0 ? 1.0F : 0};
    if (bound > 0 && bound < 1) {
      constexpr double kApproximateRoundNs = 1000;  // nanoseconds
      const double compute = Calibrate({shape.workgroups, 0}).compute_per_ns * (1 - bound);
      const double memory = Calibrate({shape.workgroups, 1}).memory_per_ns * bound;
      mix = ScaleRounds({static_cast<float>(compute), static_cast<float>(memory)},
                        kApproximateRoundNs);
    }
    if (bound > 0 && launcher_.buffer_size() == Bytes())
      launcher_.AllocateBuffer(request_.buffer_size);
    return calibrations_[shape] = FitCalibration(shape, mix);
  }

 private:
  static workload::HipApi LoadHipWithSingleGpu() {
    workload::HipApi api = workload::LoadHipLibrary();
    if (api.hipGetDeviceCount.CallForResult() != 1) {
      throw std::runtime_error("ROCR_VISIBLE_DEVICES does not select exactly one GPU");
    }
    return api;
  }

  std::vector<uint32_t> ProbeCuIds(const std::vector<uint32_t>& mask) {
    hip::Stream stream = api_.hipExtStreamCreateWithCUMask.CallForResult(
        static_cast<uint32_t>(mask.size()), mask.data());
    std::vector<uint32_t> cu_ids = launcher_.ProbeCuIds(stream, request_.grid.cu_count);
    library_.GetFunction<hip::fn::hipStreamDestroy>("hipStreamDestroy")(stream);
    return cu_ids;
  }

  // Fits time = overhead + amount / rate to a long launch and a short one.
  KernelCalibration FitCalibration(LaunchShape shape, Rounds mix) {
    constexpr Duration kLongLaunchTime = 2ms;
    constexpr int kShortLaunchRatio = 16;
    constexpr int kLaunchCount = 8;
    constexpr int kMaxAttempts = 12;
    ResetWatchdog();
    const auto time = [&](double amount, int count) {
      return MeasureLaunchTime(shape.workgroups, ScaleRounds(mix, amount), count);
    };
    time(0, 1);  // warm-up: the first launch is slow
    const double idle = time(0, kLaunchCount);
    const double target_ns = std::max(ToNanoseconds(kLongLaunchTime), 2 * idle);
    double amount = 1.0 / shape.workgroups;
    for (double elapsed_ns = 0; (elapsed_ns = time(amount, 1) - idle) < target_ns;) {
      amount *= std::clamp(1.1 * target_ns / std::max(elapsed_ns, 1.0), 1.1, 16.0);
      if (amount > 1e12)
        throw std::runtime_error("kernel time does not increase with the amount of work");
    }
    // Clocks take a while to settle under load.
    if (calibrations_.empty()) time(amount, 250ms / kLongLaunchTime);

    const auto median = [&](double work_amount, int count) {
      std::array times = {time(work_amount, count), time(work_amount, count),
                          time(work_amount, count)};
      std::ranges::sort(times);
      return times[1];
    };
    // The long launch should take well over twice the short one. Otherwise a stall was measured as
    // work.
    for (int attempt = 0; attempt < kMaxAttempts; ++attempt, amount *= 2) {
      const double long_ns = median(amount, kLaunchCount);
      const double short_ns =
          median(amount / kShortLaunchRatio, kLaunchCount * kShortLaunchRatio / 2);
      if (long_ns <= 2 * short_ns) continue;
      const double overhead =
          std::max(0.0, short_ns - (long_ns - short_ns) / (kShortLaunchRatio - 1));
      const double per_ns = amount / (long_ns - overhead);
      return {shape, Duration(static_cast<int64_t>(overhead)), mix.compute * per_ns,
              mix.memory * per_ns};
    }
    throw std::runtime_error("kernel times vary too much to calibrate");
  }

  // Returns the mean nanoseconds of `count` back-to-back launches. An extra launch first keeps the
  // queue from starting empty.
  double MeasureLaunchTime(uint32_t workgroups, Rounds rounds, int count) {
    launcher_.LaunchWork(stream_, workgroups, rounds);
    api_.hipEventRecord(events_[0], stream_);
    for (int i = 0; i < count; ++i) launcher_.LaunchWork(stream_, workgroups, rounds);
    api_.hipEventRecord(events_[1], stream_);
    api_.hipEventSynchronize(events_[1]);
    return elapsed_.CallForResult(events_[0], events_[1]) * 1e6 / count;
  }

  const MeasurementRequest request_;
  const workload::Library library_{"libamdhip64", {7, 6, 5}};
  const workload::HipFunction<hip::fn::hipEventElapsedTime> elapsed_{
      "hipEventElapsedTime",
      library_.GetFunction<hip::fn::hipEventElapsedTime>("hipEventElapsedTime")};
  const workload::HipApi api_;
  workload::KernelLauncher launcher_;
  hip::Stream stream_;
  const std::array<hip::Event, 2> events_;
  std::map<LaunchShape, KernelCalibration> calibrations_;
};

}  // namespace

GpuMeasurements MeasureGpu(const MeasurementRequest& request, std::string_view code) {
  KernelTimer timer(request, code);
  GpuMeasurements measurements{.executes_kernels = timer.ExecutesKernels()};
  measurements.has_cu_ids = timer.FindCuIds(measurements.cu_ids);
  const uint32_t workgroups = request.grid.ComputeWorkgroupCount(2ms);
  measurements.compute = timer.Calibrate({workgroups, 0});
  measurements.memory = timer.Calibrate({workgroups, 1});
  return measurements;
}

std::vector<KernelCalibration> CalibrateKernels(const MeasurementRequest& request,
                                                std::span<const LaunchShape> shapes,
                                                std::string_view code) {
  KernelTimer timer(request, code);
  std::vector<KernelCalibration> calibrations;
  for (const LaunchShape& shape : shapes) calibrations.push_back(timer.Calibrate(shape));
  return calibrations;
}

}  // namespace quotarig::gpu_query
