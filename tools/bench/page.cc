#include "bench/page.h"

#include "absl/strings/str_replace.h"

namespace inlog::load {
namespace {

// page.html with its style and script filled in by CMake.
constexpr char kPage[] =
#include "bench/page.inc"
    ;

}  // namespace

std::string ToPage(const std::string& json) {
  // Escape '<', so that no text can end the script element that holds the JSON.
  return absl::StrReplaceAll(kPage, {{"REPORT", absl::StrReplaceAll(json, {{"<", "\\u003c"}})}});
}

}  // namespace inlog::load
