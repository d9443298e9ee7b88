// The main job: choose the weights that serve each user's next ratings best, and train under them.
// The README shows this code.

#include <iostream>

#include <tare/tare.hpp>

int main(int argc, char** argv) try {
  if (argc != 3) throw tare::InvalidInput("usage: example-main_job TRAIN RECENT");

  tare::Context context;  // A GPU if one is usable, and otherwise the CPU.
  const auto log = tare::read_ratings(argv[1]);
  const auto [model, report] = tare::fit_mf(context, log, {.rank = 64, .adapt = tare::Serve::next});
  model.save("movies.tare");

  const tare::Adaptation& choice = report.adaptation.value();
  std::clog << "Gain " << choice.gain << " +/- " << choice.standard_error << " basis points\n";
  std::cout << "RMSE " << tare::evaluate_ratings(context, model, tare::read_ratings(argv[2])).rmse
            << '\n';
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
