#include "text/csv.h"

#include <algorithm>

#include "absl/strings/numbers.h"
#include "text/errors.h"
#include "text/strings.h"

namespace inlog::text {
namespace {

bool NeedsFormulaGuard(std::string_view text) {
  const size_t first = text.find_first_not_of("' ");
  if (first == std::string_view::npos ||
      std::string_view("=+-@\t\r\n").find(text[first]) == std::string_view::npos) {
    return false;
  }
  // A number with a sign is harmless, and should stay a number.
  double number = 0;
  return text.find_first_not_of("+-.0123456789eE") != std::string_view::npos ||
         !absl::SimpleAtod(ForAbseil(text), &number);
}

}  // namespace

CsvReader::CsvReader(char separator) {
  csv_init(&parser_, CSV_STRICT | CSV_EMPTY_IS_NULL);
  csv_set_delim(&parser_, static_cast<unsigned char>(separator));
  // The caller has already split the lines, so a CR that remains is data.
  csv_set_term_func(&parser_, [](unsigned char byte) { return byte == '\n' ? 1 : 0; });
  // The buffer grows by this much at a time, and the default is slow for a long cell.
  csv_set_blk_size(&parser_, size_t{64} << 10);
}

CsvReader::~CsvReader() { csv_free(&parser_); }

absl::StatusOr<bool> CsvReader::Read(std::string_view line, std::string_view ending) {
  if (!in_quotes_) row_.clear();
  INLOG_RETURN_IF_ERROR(Feed(line));
  // The parser is strict, so quotes come in pairs except in a cell that is still open.
  if (std::ranges::count(line, '"') % 2 == 1) in_quotes_ = !in_quotes_;
  INLOG_RETURN_IF_ERROR(Feed(in_quotes_ ? ending : "\n"));
  return !in_quotes_;
}

absl::Status CsvReader::Feed(std::string_view bytes) {
  const auto add_cell = [](void* data, size_t size, void* row) {
    CsvCell& cell = static_cast<std::vector<CsvCell>*>(row)->emplace_back();
    if (data != nullptr) cell.emplace(static_cast<const char*>(data), size);
  };
  if (csv_parse(&parser_, bytes.data(), bytes.size(), add_cell, nullptr, &row_) == bytes.size())
    return absl::OkStatus();
  if (csv_error(&parser_) != CSV_EPARSE)
    return absl::ResourceExhaustedError(csv_strerror(csv_error(&parser_)));
  return Invalid(
      "cell %d has a stray quote; put the whole cell in quotes, and double each one inside it",
      row_.size() + 1);
}

std::string WithFormulaGuard(std::string_view text) {
  return std::string(NeedsFormulaGuard(text) ? "'" : "").append(text);
}

std::string_view WithoutFormulaGuard(std::string_view cell) {
  return cell.starts_with('\'') && NeedsFormulaGuard(cell.substr(1)) ? cell.substr(1) : cell;
}

void AppendCsvText(std::string_view text, std::string& out) {
  const std::string cell = WithFormulaGuard(text);
  const size_t start = out.size();
  const size_t room = (2 * cell.size()) + 2;
  out.resize(start + room);
  out.resize(start + csv_write(out.data() + start, room, cell.data(), cell.size()));
}

}  // namespace inlog::text
