#include "support/samples.h"

#include <filesystem>

namespace inlog::test {

std::optional<std::filesystem::path> SamplesDirectory() {
  std::filesystem::path samples = INLOG_SOURCE_DIR "/../shared/samples";
  if (!std::filesystem::is_directory(samples)) return std::nullopt;
  return samples;
}

}  // namespace inlog::test
