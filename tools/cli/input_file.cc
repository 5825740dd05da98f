#include "cli/input_file.h"

#include <array>
#include <cerrno>
#include <fstream>

#include "absl/strings/str_replace.h"
#include "cli/errors.h"
#include "cli/text.h"

namespace inlog::cli {

absl::StatusOr<std::string> ReadInputFile(const std::string& path) {
  constexpr size_t kBytesMax = size_t{64} << 20;
  std::ifstream file(path, std::ios::binary);
  std::string text;
  std::array<char, 65536> buffer;
  while (file) {
    file.read(buffer.data(), buffer.size());
    text.append(buffer.data(), static_cast<size_t>(file.gcount()));
    if (text.size() > kBytesMax) return Invalid("%s is larger than 64 MiB", path);
  }
  if (!file.eof()) return absl::ErrnoToStatus(errno, "cannot read " + path);
  INLOG_RETURN_IF_ERROR(text::RefuseUtf16(text, path));
  return absl::StrReplaceAll(ForAbseil(text::WithoutByteOrderMark(text)),
                             {{"\r\n", "\n"}, {"\r", "\n"}});
}

}  // namespace inlog::cli
