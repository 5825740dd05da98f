#include "cli/process.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <system_error>
#include <utility>

namespace inlog::test {
namespace {

template <typename Result>
Result Checked(Result result) {
  if (result < 0) throw std::system_error(errno, std::generic_category());
  return result;
}

int ExitCodeOf(int status) {
  return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

int OpenDevice(int screen) {
  Checked(unlockpt(screen));
  return open(ptsname(screen), O_RDWR | O_NOCTTY | O_CLOEXEC);
}

}  // namespace

Descriptor::Descriptor(int number) : number_(Checked(number)) {}

Descriptor::Descriptor(int number, std::string_view bytes) : Descriptor(number) {
  Write(bytes);
  Checked(lseek(number_, 0, SEEK_SET));
}

Descriptor Descriptor::Holding(std::string_view bytes) {
  return {memfd_create("stream", MFD_CLOEXEC | MFD_ALLOW_SEALING), bytes};
}

void Descriptor::Close() {
  if (number_ >= 0) close(std::exchange(number_, -1));
}

void Descriptor::Write(std::string_view bytes) const {
  while (!bytes.empty()) bytes.remove_prefix(Checked(write(number_, bytes.data(), bytes.size())));
}

std::string Descriptor::Read(size_t count) const {
  std::string bytes;
  std::array<char, 65536> buffer;
  while (const ssize_t got =
             Checked(read(number_, buffer.data(), std::min(buffer.size(), count - bytes.size())))) {
    bytes.append(buffer.data(), got);
  }
  return bytes;
}

std::string Descriptor::Written() const {
  const off_t position = Checked(lseek(number_, 0, SEEK_CUR));
  Checked(lseek(number_, 0, SEEK_SET));
  return Read(position);
}

Pipe Pipe::Open() {
  std::array<int, 2> ends;
  Checked(pipe2(ends.data(), O_CLOEXEC));
  return {Descriptor(ends[0]), Descriptor(ends[1])};
}

Terminal::Terminal()
    : screen(posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC)), device(OpenDevice(screen.number())) {}

std::string Terminal::ReadThrough(std::string_view text) const {
  std::string shown;
  while (!shown.ends_with(text)) shown += screen.Read(1);
  return shown;
}

Process::Process(const Arguments& arguments, int input, int output, int errors) {
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  int stream = 0;
  for (const int source : {input, output, errors == kKept ? errors_.number() : errors}) {
    if (source == kClosed) {
      posix_spawn_file_actions_addclose(&actions, stream++);
    } else {
      posix_spawn_file_actions_adddup2(&actions, source, stream++);
    }
  }
  // Tests that run in the background inherit an ignored SIGINT.
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  sigset_t all;
  sigfillset(&all);
  posix_spawnattr_setsigdefault(&attributes, &all);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGDEF);

  Arguments words = arguments;
  words.insert(words.begin(), INLOG_PROGRAM);
  std::vector<char*> argv;
  for (std::string& word : words) argv.push_back(word.data());
  argv.push_back(nullptr);
  const int error = posix_spawn(&pid_, argv[0], &actions, &attributes, argv.data(), environ);
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) throw std::system_error(error, std::generic_category(), words[0]);
}

Process::~Process() {
  if (pid_ == 0) return;
  kill(pid_, SIGKILL);
  waitpid(pid_, nullptr, 0);
}

void Process::Signal(int number) const { Checked(kill(pid_, number)); }

void Process::Freeze() const {
  Signal(SIGSTOP);
  Checked(waitpid(pid_, nullptr, WUNTRACED));
}

Outcome Process::Wait() {
  int status = 0;
  Checked(waitpid(std::exchange(pid_, 0), &status, 0));
  return {.code = ExitCodeOf(status), .err = errors_.Written()};
}

Outcome RunInlog(const Arguments& arguments, std::string_view input) {
  const Descriptor in = Descriptor::Holding(input);
  const Descriptor out = Descriptor::Holding("");
  Outcome outcome = Process(arguments, in.number(), out.number()).Wait();
  outcome.out = out.Written();
  return outcome;
}

Outcome RunIn(const std::string& directory, const std::string& line) {
  const std::string whole =
      "exec 2>&1; PATH=$(dirname '" INLOG_PROGRAM "'):$PATH; cd '" + directory + "' && " + line;
  FILE* const pipe = popen(whole.c_str(), "re");
  if (pipe == nullptr) throw std::system_error(errno, std::generic_category());
  std::string out = Descriptor(dup(fileno(pipe))).Read();
  return {.code = ExitCodeOf(Checked(pclose(pipe))), .out = std::move(out)};
}

}  // namespace inlog::test
