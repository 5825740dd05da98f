// Runs a function in a child process. Only for a program that has a single thread.
#pragma once

#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <cstring>
#include <functional>
#include <string>

#include "absl/strings/str_format.h"
#include "support/must.h"

namespace inlog::test {

// The child exits with 1 if `body` throws, and does not outlive its parent. It can call alarm() to
// end itself if it hangs.
inline pid_t Fork(const std::function<void()>& body) {
  std::fflush(nullptr);
  const pid_t pid = fork();
  Require(pid >= 0, "cannot fork");
  if (pid > 0) return pid;
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  try {
    body();
  } catch (const std::exception& error) {
    absl::FPrintF(stderr, "%s\n", error.what());
    _exit(1);
  }
  _exit(0);
}

// For a status from waitpid other than 0.
inline std::string HowItEnded(int status) {
  if (WIFEXITED(status)) return "failed";
  if (WTERMSIG(status) == SIGALRM) return "hung";
  return absl::StrFormat("crashed (%s)", strsignal(WTERMSIG(status)));
}

}  // namespace inlog::test
