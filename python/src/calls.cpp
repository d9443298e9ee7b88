// What surrounds every call: the GIL, signals, progress, warnings and exceptions.

#include <bit>
#include <chrono>
#include <exception>

#include <omp.h>
#include <unistd.h>

#include "tare/devices.hpp"
#include "tare/interrupt.hpp"

#include "bindings.hpp"

namespace bindings {
namespace {

using Clock = std::chrono::steady_clock;

// Taking the GIL from a busy thread can take 5 ms, so it is not done more often.
constexpr std::chrono::milliseconds kSignalInterval(100);

struct UnlockedCall {
  PyThreadState* released = nullptr;  // Null while a callback has the GIL.
  Clock::time_point next_look = Clock::now() + kSignalInterval;
  std::exception_ptr raised;
};

thread_local UnlockedCall* current_call = nullptr;
thread_local std::vector<std::string> pending_warnings;

// At exit, Python before 3.14 ends a daemon thread that asks for the GIL, by an unwinding that C++
// would abort on. Such a thread waits here for the process to end, as it does in later versions.
void take_gil(UnlockedCall& call) {
  struct Unwinding {
    bool ended = true;
    ~Unwinding() {
      while (ended) pause();
    }
  } thread;
  PyEval_RestoreThread(std::exchange(call.released, nullptr));
  thread.ended = false;
}

bool interrupted() {
  UnlockedCall& call = *current_call;
  if (call.raised) return true;
  if (call.released == nullptr || Clock::now() < call.next_look) return false;
  call.next_look = Clock::now() + kSignalInterval;
  return !call_python([] {
    if (PyErr_CheckSignals() != 0) throw nb::python_error();
  });
}

void open_context(Context* place, nb::handle settings, nb::handle stream, nb::handle progress) {
  auto options = options_from<ContextOptions>(settings);
  if (!stream.is_none()) {
    options.stream = std::bit_cast<CUstream_st*>(nb::cast<std::uintptr_t>(stream));
  }
  Context context = unlocked([&] { return Context(options); });
  warn(device_warnings(context));
  // The library may copy its monitor, without the GIL that a copy of an object would need.
  const auto callback = std::make_shared<const nb::object>(nb::borrow(progress));
  context.set_monitor([callback](const Progress& step) {
    if (interrupted()) return false;
    bool goes_on = true;
    const auto tell = [&] {
      goes_on =
          !(*callback)(text_object(step.task), step.done, step.total).is(nb::handle(Py_False));
    };
    return callback->is_none() || (call_python(tell) && goes_on);
  });
  new (place) Context(std::move(context));
}

template <class Kind>
bool is(const Error& error) {
  return dynamic_cast<const Kind*>(&error) != nullptr;
}

void translate(const std::exception_ptr& thrown, void* /*payload*/) {
  try {
    std::rethrow_exception(thrown);
  } catch (const Error& error) {
    const char* name = is<InvalidInput>(error)  ? "InvalidInput"
                       : is<Infeasible>(error)  ? "Infeasible"
                       : is<Diverged>(error)    ? "Diverged"
                       : is<OutOfMemory>(error) ? "OutOfMemory"
                       : is<DeviceError>(error) ? "DeviceError"
                       : is<IoError>(error)     ? "IoError"
                       : is<Cancelled>(error)   ? "Cancelled"
                                                : "Error";
    const nb::object type = nb::module_::import_("tare._errors").attr(name);
    PyErr_SetObject(type.ptr(), text_object(error.what()).ptr());
  }
}

}  // namespace

void run_unlocked(const std::function<void()>& work) {
  UnlockedCall call;
  const InterruptScope scope(interrupted);
  UnlockedCall* outer = std::exchange(current_call, &call);
  call.released = PyEval_SaveThread();
  std::exception_ptr thrown;
  try {
    work();
  } catch (...) {
    thrown = std::current_exception();
  }
  take_gil(call);
  current_call = outer;
  if (call.raised || thrown) std::rethrow_exception(call.raised ? call.raised : thrown);
}

bool call_python(const std::function<void()>& callback) {
  UnlockedCall& call = *current_call;
  if (call.raised) return false;
  take_gil(call);
  try {
    callback();
  } catch (const std::exception&) {
    call.raised = std::current_exception();
  }
  call.released = PyEval_SaveThread();
  return !call.raised;
}

void warn(const std::vector<std::string>& warnings) {
  pending_warnings.insert(pending_warnings.end(), warnings.begin(), warnings.end());
}

void bind_calls(nb::module_& module) {
  nb::register_exception_translator(translate);
  module.attr("fields")["context"] = describe<ContextOptions>();
  nb::class_<Context>(module, "Context")
      .def("__init__", open_context, nb::arg(), nb::arg().none(), nb::arg().none())
      .def_prop_ro("device", &Context::device_name);
  module.def("devices", [] {
    nb::list rows;
    for (const DeviceInfo& device : unlocked(list_devices)) {
      rows.append(record(
          {{"name", device.name}, {"usable", device.usable}, {"description", device.description}}));
    }
    return rows;
  });
  module.def("take_warnings",
             []() -> nb::object { return Value(std::exchange(pending_warnings, {})); });
  module.def("id_text", [](nb::handle id) { return text_object(id_text(id)); });
  module.def("nearest_word", [](nb::handle word, nb::handle words) {
    return nearest_word(id_text(word), id_texts(words));
  });
  // A child of `fork` would wait for ever for the OpenMP workers that it was not given. This ends
  // them, and the next call starts new ones.
  module.def("end_workers", [] { omp_pause_resource_all(omp_pause_soft); });
}

}  // namespace bindings
