#include "simulation/rare_paths.h"

#include <filesystem>
#include <fstream>
#include <string_view>
#include <vector>

#include "absl/strings/str_split.h"

namespace inlog::scenario {

std::map<std::string, int64_t> DeclaredRarePaths() {
  constexpr std::string_view kCall = "RarePath(";
  std::map<std::string, int64_t> paths;
  for (const char* top : {INLOG_SOURCE_DIR "/engine", INLOG_SOURCE_DIR "/tests/simulation"}) {
    for (const auto& entry : std::filesystem::recursive_directory_iterator(top)) {
      std::ifstream file(entry.path());
      for (std::string line; entry.is_regular_file() && std::getline(file, line);) {
        const size_t call = line.find(kCall);
        if (call == std::string::npos) continue;
        // Every second piece is inside quotes. One call can choose between two names.
        const std::vector<std::string> pieces = absl::StrSplit(line.substr(call), '"');
        for (size_t i = 1; i + 1 < pieces.size(); i += 2) paths[pieces[i]] = 0;
      }
    }
  }
  return paths;
}

}  // namespace inlog::scenario
