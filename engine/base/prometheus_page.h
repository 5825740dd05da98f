// Writes metrics in Prometheus's text format, version 0.0.4.
#pragma once

#include <string>
#include <string_view>
#include <type_traits>

#include "base/formatted.h"

namespace inlog::internal {

// `name="value"`, for any bytes in `value`.
std::string PrometheusLabel(std::string_view name, const std::string& value);

class PrometheusPage {
 public:
  // Every family's name starts with `prefix`, and every sample has `labels`, which may be empty.
  explicit PrometheusPage(std::string prefix, std::string labels = "")
      : prefix_(std::move(prefix)), labels_(std::move(labels)) {}

  // Unless `type` is given, a name that ends in "_total" is a counter, and any other a gauge.
  void Family(std::string_view name, std::string_view help, std::string_view type = "");
  // Adds a sample to the last family. `labels` are separated by commas.
  void Sample(std::string_view labels, std::string_view value, std::string_view suffix = "");
  template <std::integral Value>
  void Sample(std::string_view labels, Value value, std::string_view suffix = "") {
    Sample(labels, Formatted("%d", value), suffix);
  }
  template <typename Value>
  void One(std::string_view name, std::string_view help, const Value& value) {
    Family(name, help);
    Sample("", value);
  }

  std::string text() && { return std::move(text_); }

 private:
  const std::string prefix_;
  const std::string labels_;
  std::string family_;
  std::string text_;
};

}  // namespace inlog::internal
