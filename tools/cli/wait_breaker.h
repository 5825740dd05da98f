#pragma once

#include <atomic>
#include <condition_variable>
#include <mutex>
#include <string>
#include <thread>

namespace inlog::cli {

// A signal does not end the library's waits for another process. So while this object lives, a
// signal ends the whole command if the command can only wait for the holder of `directory`. That is
// safe, because such a command does not have the directory open itself.
class WaitBreaker {
 public:
  explicit WaitBreaker(std::string directory);
  ~WaitBreaker();

  // Until this call, any other holder blocks the command. Afterwards only one that does not answer
  // does, so that the command can commit and close through a holder that works.
  void NoteOpened() { opened_ = true; }

 private:
  void Watch();
  // Returns false once the object is being destroyed.
  bool Pause();

  const std::string directory_;
  std::atomic<bool> opened_ = false;
  std::mutex mutex_;
  std::condition_variable changed_;
  bool ending_ = false;
  std::thread thread_;
};

}  // namespace inlog::cli
