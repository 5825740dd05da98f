// Runs the real `inlog` program.
#pragma once

#include <sys/types.h>

#include <cstddef>
#include <ostream>
#include <string>
#include <string_view>
#include <vector>

namespace inlog::test {

using Arguments = std::vector<std::string>;

// Owns a file descriptor. Every failure throws.
class Descriptor {
 public:
  explicit Descriptor(int number);
  // A file in memory, positioned at its start.
  static Descriptor Holding(std::string_view bytes);
  ~Descriptor() { Close(); }
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;

  int number() const { return number_; }
  void Close();
  void Write(std::string_view bytes) const;
  // Returns fewer only at the end.
  std::string Read(size_t count = std::string::npos) const;
  // A file's bytes up to its position, which it shares with a child process.
  std::string Written() const;

 private:
  Descriptor(int number, std::string_view bytes);
  int number_;
};

struct Pipe {
  static Pipe Open();
  Descriptor reader;
  Descriptor writer;
};

// What is written to `device` is read from `screen`, and the other way round.
struct Terminal {
  Terminal();
  // Reads up to and including the next `text`.
  std::string ReadThrough(std::string_view text) const;

  Descriptor screen;
  Descriptor device;
};

struct Outcome {
  // As a shell reports it: 128 plus the signal, if one ended the process.
  int code = 0;
  std::string out{};
  std::string err{};

  friend std::ostream& operator<<(std::ostream& stream, const Outcome& outcome) {
    return stream << "exit " << outcome.code << ", standard error: " << outcome.err;
  }
};

class Process {
 public:
  static constexpr int kClosed = -1;
  // For standard error: it goes into the Outcome.
  static constexpr int kKept = -2;

  Process(const Arguments& arguments, int input, int output, int errors = kKept);
  // Kills it if it still runs.
  ~Process();

  pid_t pid() const { return pid_; }
  void Signal(int number) const;
  // Sends SIGSTOP, and returns once every thread has stopped.
  void Freeze() const;
  // Leaves Outcome::out empty.
  Outcome Wait();

 private:
  Descriptor errors_ = Descriptor::Holding("");
  pid_t pid_ = 0;
};

Outcome RunInlog(const Arguments& arguments, std::string_view input = "");
// Runs a line of sh in `directory`, with `inlog` on the path. Outcome::out has the errors too.
Outcome RunIn(const std::string& directory, const std::string& line);

}  // namespace inlog::test
