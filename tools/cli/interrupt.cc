#include "cli/interrupt.h"

#include <unistd.h>

#include <atomic>
#include <csignal>

namespace inlog::cli {
namespace {

std::atomic<int> caught_signal = 0;

// Without SA_RESTART, so that the signal ends a blocked call.
void Handle(int number, void (*handler)(int)) {
  struct sigaction action = {};
  action.sa_handler = handler;
  sigaction(number, &action, nullptr);
}

// A call that starts to block just after the interrupt is ended by the next alarm.
void OnAlarm(int /*number*/) { alarm(1); }

void OnInterrupt(int number) {
  caught_signal = number;
  Handle(SIGALRM, OnAlarm);
  alarm(1);
}

void HandleInterrupts(void (*handler)(int)) {
  for (const int number : {SIGINT, SIGTERM, SIGHUP}) {
    struct sigaction inherited = {};
    sigaction(number, nullptr, &inherited);
    if (inherited.sa_handler != SIG_IGN) Handle(number, handler);  // Respects nohup.
  }
}

}  // namespace

void CatchInterrupts() { HandleInterrupts(OnInterrupt); }

void StopCatchingInterrupts() { HandleInterrupts(SIG_DFL); }

bool Interrupted() { return caught_signal != 0; }

void NoteBrokenPipe() {
  int none = 0;
  caught_signal.compare_exchange_strong(none, SIGPIPE);
}

bool ForgiveControlC() {
  int expected = SIGINT;
  if (!caught_signal.compare_exchange_strong(expected, 0)) return false;
  alarm(0);
  return true;
}

void DieIfInterrupted() {
  if (!Interrupted()) return;
  Handle(caught_signal, SIG_DFL);
  sigset_t none;
  sigemptyset(&none);
  pthread_sigmask(SIG_SETMASK, &none, nullptr);
  raise(caught_signal);
}

}  // namespace inlog::cli
