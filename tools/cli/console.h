// Standard input, output and error. They are unbuffered, so that a command knows what has really
// been written.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/time/time.h"

namespace inlog::cli {

// Call it before any file is opened or thread started.
void SetUpConsole();
// Gives SIGPIPE and SIGXFSZ back the handling that this process inherited, for a program that is
// about to replace it.
void RestoreWriteSignals();

// Reads the input that has arrived, and waits only if there is none. Returns zero at the end of the
// input, and a Cancelled status once Interrupted().
absl::StatusOr<size_t> ReadInput(std::span<char> buffer);
// Whether ReadInput can return without waiting, now or within `patience`.
bool InputIsReady(absl::Duration patience);
bool InputIsTerminal();
// The size of the input, or 0 unless it is a file.
uint64_t InputFileBytes();

struct Written {
  size_t bytes = 0;
  absl::Status status{};
};

// Writes all of `bytes`, unless the write fails or is cut short while Interrupted(). Being cut
// short is not an error.
Written WriteOutput(std::string_view bytes);
// WriteOutput for a caller that does not need the count.
absl::Status Print(std::string_view text);
// An error if the output is a pipe that has lost its reader.
absl::Status CheckOutput();
// Whether `status` says that the reader has left, as `head` does. That is no failure: PrintError
// does not show it, and the process ends with SIGPIPE like other programs in a pipeline.
bool IsBrokenPipe(const absl::Status& status);
bool OutputIsTerminal();

// A line on standard error, made printable.
void PrintNote(std::string_view line);
void PrintError(const absl::Status& status);

bool NotesGoToTerminal();
// Writes `text` to standard error, with no newline.
void ShowPrompt(std::string_view text);
// Shows a line on standard error, which must be a terminal. The next output replaces the line.
void ShowStatusLine(std::string_view line);
void EraseStatusLine();

}  // namespace inlog::cli
