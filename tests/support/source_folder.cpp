#include "support/files.hpp"

// The only file whose compile names the checkout, so that ccache keeps the others for the next one.
std::filesystem::path tare::test::source_folder() { return TARE_SOURCE_FOLDER; }
