// The process that holds a directory, as another process sees it.
#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "absl/time/time.h"
#include "inlog/engine.h"

namespace inlog::cli {

// How long a command that only reads waits for the holder, before it reads the files instead.
inline constexpr absl::Duration kHolderPatience = absl::Seconds(2);

struct Holder {
  enum class State : uint8_t {
    kNone,
    kDied,  // There is none, and the last one did not close the directory.
    kAnswering,
    kNotAnswering,
    kNotAttachable,  // It exists, but this process cannot ask it anything.
  };

  // "none", "died", "answering", "not-answering" or "not-attachable".
  const char* StateName() const;
  bool is_down() const { return state == State::kDied || state == State::kNotAnswering; }
  // A command takes the directory over from a service that dies, which must not hide that death.
  bool is_command() const { return name.ends_with(" (inlog)"); }
  bool is_live_service() const { return !name.empty() && !is_down() && !is_command(); }

  State state = State::kNone;
  // Such as "process 4242 (orders)". Empty if there is none.
  std::string name{};
  // A sentence for a person, unless the state is kNone or kAnswering.
  std::string trouble{};
};

struct HolderContact {
  Holder holder{};
  // Attached to the holder if it answers, and otherwise null. It never takes the directory over.
  std::unique_ptr<Engine> engine{};
};

HolderContact ContactHolder(const std::string& directory, absl::Duration patience);

bool AnotherProcessHolds(const std::string& directory);

// Whether a call of HolderContact::engine has failed because the holder left or fell silent.
bool IsHolderGone(const absl::Status& status);

}  // namespace inlog::cli
