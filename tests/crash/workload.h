// Kills an engine's process over and over, and checks what it leaves on real files.
//
// A workload is one file: a Workload, and a test that calls KillRepeatedly with it.
#pragma once

#include <cstdint>
#include <functional>
#include <initializer_list>
#include <memory>
#include <string>
#include <vector>

#include "inlog/inlog.h"
#include "testing/rng.h"

namespace inlog::test {

using internal::Rng;

// One process's time with the directory.
class Life {
 public:
  virtual Engine& engine() = 0;
  // Counts the directory's lives from 0.
  virtual int64_t number() const = 0;
  virtual Rng& rng() = 0;
  // Calls `step` again and again on a thread of its own, once Start has returned. An exception
  // fails the test, unless the engine is being closed.
  virtual void Repeat(std::function<void(Rng& rng)> step) = 0;

 protected:
  ~Life() = default;
};

// From any thread of the victim. Once this returns, Hear is sure to be called with the same.
void Tell(std::string_view what, std::initializer_list<int64_t> numbers);

// The victim and the survivor each have their own instance. Any method fails the test by throwing.
class Workload {
 public:
  virtual ~Workload() = default;

  // In both.
  virtual void Configure(EngineOptions& /*options*/) {}
  // In the victim, once the engine is open.
  virtual void Start(Life& life) = 0;
  // In the survivor, in order, after each kill.
  virtual void Hear(const std::string& what, const std::vector<int64_t>& numbers) = 0;
  // In the survivor, after some of the kills and after the last. The engine has just recovered.
  virtual void Check(Engine& engine) = 0;
};

// `usual`, unless INLOG_CRASH_SEEDS in the environment has another number.
uint64_t CrashSeeds(uint64_t usual);

// Gives each seed a directory and a row of victims, which die while they open, work or close. The
// seed picks the work and the delay before each kill; the kernel picks the order of the threads.
void KillRepeatedly(const std::function<std::unique_ptr<Workload>()>& make);

}  // namespace inlog::test
