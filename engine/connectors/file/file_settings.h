// From the connectors' settings to the code in text/, and back.
#pragma once

#include <initializer_list>

#include "inlog/connect/file.h"
#include "text/encoding.h"

namespace inlog::connect {

absl::Status CheckPath(const std::string& file);
absl::Status CheckChoice(const char* setting, const std::optional<std::string>& value,
                         std::initializer_list<const char*> choices);
absl::StatusOr<text::LineFormat> ToLineFormat(const FileFormat& format);

// The errors of text/ give advice in terms of flags. This names the connectors' settings instead.
absl::Status InTermsOfSettings(const absl::Status& error);

}  // namespace inlog::connect
