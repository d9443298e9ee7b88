#include "bindings.hpp"

NB_MODULE(_core, module) {
  using namespace bindings;
  // Objects that a daemon thread or another package holds at exit are no leak.
  nb::set_leak_warnings(false);
  module.attr("version") = text_object(version());
  module.attr("fields") = nb::dict();
  bind_calls(module);
  bind_arrays(module);
  bind_data(module);
  bind_weighing(module);
  bind_fit(module);
  bind_model(module);
  bind_factor_arrays(module);
  bind_words(module);
}
