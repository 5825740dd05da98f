#include "connectors/file/file_cursor.h"

#include <nlohmann/json.hpp>

#include "absl/strings/escaping.h"
#include "inlog/listener.h"
#include "text/errors.h"

namespace inlog::connect {

absl::StatusOr<FileCursor> FileCursor::Parse(const std::string& position) {
  try {
    const auto json = nlohmann::json::parse(position);
    FileCursor cursor{.id = {json.at("inode"), json.at("born_ns")},
                      .size = json.at("size"),
                      .modified_ns = json.at("modified_ns"),
                      .offset = json.at("byte"),
                      .lines = json.at("lines"),
                      .fingerprint = {json.at("head_crc"), json.at("tail_crc")}};
    if (absl::CUnescape(json.at("file").get<std::string>(), &cursor.path) &&
        absl::CUnescape(json.at("origin").get<std::string>(), &cursor.origin))
      return cursor;
  } catch (const nlohmann::json::exception&) {  // NOLINT(bugprone-empty-catch): reported below.
  }
  return Permanent(
      text::Invalid("a stored position is not that of a file source; give the connector another "
                    "name, or reset it"));
}

std::string FileCursor::ToPosition() const {
  // A path need not be UTF-8.
  return nlohmann::ordered_json{{"file", absl::CEscape(path)},
                                {"lines", lines},
                                {"byte", offset},
                                {"size", size},
                                {"origin", absl::CEscape(origin)},
                                {"inode", id.inode},
                                {"born_ns", id.born_ns},
                                {"modified_ns", modified_ns},
                                {"head_crc", fingerprint.head},
                                {"tail_crc", fingerprint.tail}}
      .dump();
}

}  // namespace inlog::connect
