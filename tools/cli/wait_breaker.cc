#include "cli/wait_breaker.h"

#include <chrono>
#include <csignal>
#include <system_error>
#include <utility>

#include "cli/console.h"
#include "cli/holder.h"
#include "cli/interrupt.h"

namespace inlog::cli {

WaitBreaker::WaitBreaker(std::string directory) : directory_(std::move(directory)) {
  // The new thread inherits the mask. Signals must go to the main thread, to end its blocked reads.
  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  try {
    thread_ = std::thread([this] { Watch(); });
  } catch (const std::system_error&) {
    // The engine cannot start its threads either, and its error names the cause.
    ending_ = true;
  }
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
}

WaitBreaker::~WaitBreaker() {
  {
    const std::lock_guard lock(mutex_);
    ending_ = true;
  }
  changed_.notify_one();
  if (thread_.joinable()) thread_.join();
}

void WaitBreaker::Watch() {
  while (Pause()) {
    // The second pause gives the command time to end by itself.
    if (!Interrupted() || !Pause() || !AnotherProcessHolds(directory_)) continue;
    if (opened_) {
      const Holder holder = ContactHolder(directory_, kHolderPatience).holder;
      if (holder.name.empty() || holder.state == Holder::State::kAnswering || !Interrupted())
        continue;
      PrintNote("inlog: " + holder.trouble +
                "\nWhat was not yet acknowledged or committed may or may not be stored.");
    }
    DieIfInterrupted();
  }
}

bool WaitBreaker::Pause() {
  std::unique_lock lock(mutex_);
  return !changed_.wait_for(lock, std::chrono::milliseconds(200), [this] { return ending_; });
}

}  // namespace inlog::cli
