// Which GPU a context takes, and what it leaves alone.

#include "tare/devices.hpp"

#include <cstdlib>
#include <thread>

#include "core/device.hpp"
#include "cuda/machine.hpp"
#include "support/program.hpp"

namespace tare::test {
namespace {

using namespace detail;
using emulator::FakeMachine;

Array<int> result_on(int gpu) {
  Context context({.device = Device::cuda, .gpu_index = gpu});
  return publish(queue_of(context), upload(queue_of(context), std::vector{7}));
}

TEST(SeveralGpus, GetAContextOnlyWhereOneIsUsed) {
  const FakeMachine machine({.gpus = {{}, {}, {}}});
  EXPECT_EQ(gpu_count(), 3);
  Array<int> result = result_on(2);
  EXPECT_EQ(result.to_vector(), std::vector{7});
  EXPECT_EQ(machine.current(), -1);
  std::thread([&] { result = {}; }).join();
  EXPECT_EQ(machine.contexts(), std::set{2});
  EXPECT_EQ(machine.objects(), 0);
}

TEST(SeveralGpus, LeaveTheThreadsGpuAsItWas) {
  const FakeMachine machine({.gpus = {{}, {}, {}}});
  for (const int own : {1, 2}) {
    cudaSetDevice(own);
    EXPECT_EQ(result_on(2).to_vector(), std::vector{7});
    EXPECT_EQ(machine.current(), own);
  }
  EXPECT_EQ(machine.contexts(), (std::set{1, 2}));
}

TEST(SeveralGpus, AreListedWithWhyEachIsUnusable) {
  const FakeMachine machine({.gpus = {{61}, {75}, {.busy = true}, {120}}});
  const std::vector<DeviceInfo> devices = list_devices();
  ASSERT_EQ(devices.size(), 5);
  EXPECT_TRUE(!devices[1].usable && devices[2].usable && !devices[3].usable && devices[4].usable);
  EXPECT_TRUE(contains(devices[1].description, "needs sm_75 or later"));
  EXPECT_TRUE(contains(devices[3].description, "busy"));
  EXPECT_EQ(machine.current(), -1);
  EXPECT_ERROR(DeviceError, "the last GPU is cuda:3", result_on(4));
}

TEST(SeveralGpus, UseTensorCoresOnlyInCodeThatHasThem) {
  const auto has_them = [](int architecture, const std::vector<int>& built) {
    const FakeMachine machine({.gpus = {{architecture}}, .built = built});
    return kernels::open_gpu_queue({})->gpu().tensor_cores;
  };
  EXPECT_FALSE(has_them(75, {75, 80}));
  EXPECT_TRUE(has_them(89, {75, 80}));
  EXPECT_FALSE(has_them(90, {75}));
}

// What an automatic context, which must be on the CPU, warns of.
std::string warning_on(const emulator::Machine& described) {
  const FakeMachine machine(described);
  const Context context;
  EXPECT_EQ(context.device(), Device::cpu);
  EXPECT_ERROR(DeviceError, "CUDA is unusable", Context({.device = Device::cuda}));
  EXPECT_TRUE(device_warnings(Context({.device = Device::cpu})).empty());
  return device_warnings(context).empty() ? "" : device_warnings(context).front();
}

TEST(AnUnusableGpu, DrawsAWarningWithTheCause) {
  EXPECT_TRUE(contains(warning_on({.gpus = {{80}}, .built = {90}}), "CMAKE_CUDA_ARCHITECTURES=80"));
  EXPECT_TRUE(contains(warning_on({.gpus = {{.busy = true}}}), "busy"));
  EXPECT_TRUE(contains(warning_on({.driver = 12040}),
                       "driver supports CUDA 12.4, and this build is for CUDA 13.1"));
  EXPECT_TRUE(contains(warning_on({.driver = 13000, .gpus = {{120}}}), "supports CUDA 13.0"));
}

TEST(AnUnusableGpu, IsNotWarnedOfIfThereIsNone) {
  EXPECT_EQ(warning_on({.driver = 0}), "");
  EXPECT_EQ(warning_on({.gpus = {}}), "");
  const FakeMachine machine({.driver = 13000});
  EXPECT_EQ(Context().device(), Device::cuda);
  EXPECT_TRUE(device_warnings(Context()).empty());
}

class ProgramOnGpus : public ProgramTest {
 protected:
  static void use_gpus(const char* gpus) { setenv("TARE_EMULATED_GPUS", gpus, 1); }
  void TearDown() override { unsetenv("TARE_EMULATED_GPUS"); }
};
INSTANTIATE_TEST_SUITE_P(, ProgramOnGpus, ::testing::Values(TestDevice{Device::cuda, false}),
                         ::testing::PrintToStringParamName());

TEST_P(ProgramOnGpus, WarnsOfAnUnusableOne) {
  use_gpus("61");
  const Outcome outcome = run("devices --device auto --quiet --json");
  EXPECT_EQ(outcome.status, 0);
  EXPECT_TRUE(contains(outcome.err, "warning: computing on the CPU, since the GPU is unusable"));
  EXPECT_TRUE(contains(nlohmann::json::parse(outcome.out)["warnings"].dump(), "sm_61"));
}

TEST_P(ProgramOnGpus, OpensOnlyThoseOfItsProcesses) {
  TARE_SKIP_WITHOUT_MPI();
  folder.write("log.csv", "user,item,rating\na,x,1\na,y,2\nb,x,3\nc,y,4\n");
  use_gpus("86 80 90!");
  processes = 2;
  EXPECT_EQ(run_json("fit mf log.csv --rank 2 --iterations 1 -o model.tare")["device"], "cuda:0");
}

TEST_P(ProgramOnGpus, ReportsWhatItsProcessesMove) {
  TARE_SKIP_WITHOUT_MPI();
  folder.write("log.csv", "user,item,rating\na,x,1\na,y,2\nb,x,3\nc,y,4\n");
  use_gpus("86 80");
  const std::string fit = "fit mf log.csv --rank 2 --iterations 1 -o model.tare";
  EXPECT_FALSE(run_json(fit).contains("bytes_sent"));
  processes = 2;
  const auto report = run_json(fit);
  EXPECT_GT(report["bytes_sent"][0], 0);
  EXPECT_EQ(report["bytes_sent"][0], report["bytes_received"][1]);
  EXPECT_EQ(report["bytes_sent"][1], report["bytes_received"][0]);
  // The double of NCCL joins threads alone.
  EXPECT_TRUE(contains(report["gpu_transport"].dump(), "host memory, without NCCL: NCCL failed"));
}

TEST(DeviceViews, AreRefusedIfTheirArrayIsOnTheHost) {
  const int value = 0;
  EXPECT_ERROR(InvalidInput, "not in GPU memory", View<int>(&value, 1, Memory::device).to_vector());
}

TEST(AFullGpu, SaysSoAndStaysUsable) {
  const FakeMachine machine({.gpus = {{.bytes = 1000}}});
  Context context({.device = Device::cuda});
  EXPECT_ERROR(OutOfMemory, "the GPU has no room", Buffer<char>(queue_of(context), 1001));
  EXPECT_EQ(download_one(queue_of(context), kernels::zeros<char>(queue_of(context), 1000)), 0);
}

}  // namespace
}  // namespace tare::test
