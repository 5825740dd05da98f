#include "cli/json_writer.h"

#include <nlohmann/json.hpp>

#include "cli/text.h"

namespace inlog::cli {
namespace {

using Json = nlohmann::ordered_json;

std::string AsUtf8(std::string_view bytes) {
  return IsUtf8(bytes) ? std::string(bytes) : Printable(bytes);
}

std::string DumpAscii(const Json& json) { return json.dump(-1, ' ', /*ensure_ascii=*/true); }

}  // namespace

JsonWriter::JsonWriter() : root_(std::make_unique<Json>()) {}
JsonWriter::~JsonWriter() = default;

std::string JsonWriter::Dump() const { return DumpAscii(*root_); }
size_t JsonWriter::LastItemBytes() const { return DumpAscii(open_.back()->back()).size(); }

Json& JsonWriter::Add() {
  if (open_.empty()) return *root_;
  return open_.back()->is_array() ? open_.back()->emplace_back() : (*open_.back())[key_];
}

void JsonWriter::Open(bool is_array) {
  open_.push_back(&(Add() = is_array ? Json::array() : Json::object()));
}

void JsonWriter::Key(std::string_view name) { key_ = AsUtf8(name); }
void JsonWriter::Write(bool value) { Add() = value; }
void JsonWriter::Write(int64_t value) { Add() = value; }
void JsonWriter::Write(std::string_view value) { Add() = AsUtf8(value); }

}  // namespace inlog::cli
