#include "cli/record_printer.h"

#include <algorithm>
#include <utility>

#include "cli/console.h"
#include "cli/text.h"
#include "inlog/status_macros.h"

namespace inlog::cli {

absl::StatusOr<RecordPrinter> RecordPrinter::Create(const LineFormat& format,
                                                    text::PrintOptions options) {
  INLOG_RETURN_IF_ERROR(CheckFormatFlags(format));
  if (options.columns && !format.csv()) return Invalid("--columns needs --format csv");
  if (OutputIsTerminal()) options.escape = AppendPrintable;
  RecordPrinter printer;
  INLOG_ASSIGN_OR_RETURN(printer.formatter_,
                         text::RecordFormatter::Create(format, std::move(options)));
  return printer;
}

absl::Status RecordPrinter::Begin() const {
  const std::string header = formatter_.HeaderLine();
  return header.empty() ? absl::OkStatus() : cli::Print(Printable(header));
}

RecordPrinter::Printed RecordPrinter::Print(std::span<const RecordView> records) {
  text_.clear();
  ends_.clear();
  absl::Status unfit;
  for (const RecordView& record : records) {
    if (unfit = formatter_.Append(record, text_); !unfit.ok()) break;
    ends_.push_back(text_.size());
  }

  Written written = WriteOutput(text_);
  if (written.status.ok() && written.bytes > 0 && written.bytes < text_.size()) {
    // The write was interrupted. Try to finish the record that was cut, in case the reader is only
    // slow.
    const size_t end = *std::ranges::lower_bound(ends_, written.bytes);
    Written rest = WriteOutput(std::string_view(text_).substr(written.bytes, end - written.bytes));
    written = {written.bytes + rest.bytes, std::move(rest.status)};
  }
  const auto whole = std::ranges::upper_bound(ends_, written.bytes) - ends_.begin();
  if (!unfit.ok() && written.bytes == text_.size()) return {ends_.size(), unfit, /*unfit=*/true};
  return {static_cast<size_t>(whole), std::move(written.status)};
}

}  // namespace inlog::cli
