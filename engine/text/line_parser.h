#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "text/record_parser.h"

namespace inlog::text {

// Reads a record from a line, as Kafka's console producer does: "h:v,h:v<TAB>key<TAB>value".
class LineParser final : public RecordParser {
 public:
  static absl::StatusOr<std::unique_ptr<RecordParser>> Create(
      const std::vector<std::string>& properties);

  absl::StatusOr<Found> Parse(std::string_view line, std::string_view ending,
                              Record& record) override;

 private:
  absl::Status ParseHeaders(std::string_view text, std::vector<Header>& headers) const;
  NullableBytes UnlessNull(NullableBytes bytes) const;

  bool parse_key_ = false;
  bool parse_headers_ = false;
  bool ignore_error_ = false;
  std::string key_separator_ = "\t";
  std::string headers_delimiter_ = "\t";
  std::string headers_separator_ = ",";
  std::string headers_key_separator_ = ":";
  std::optional<std::string> null_marker_;
};

}  // namespace inlog::text
