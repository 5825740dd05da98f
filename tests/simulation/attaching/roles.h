// The programs that the processes on one directory run.
#pragma once

#include <memory>

#include "simulation/attaching/model.h"
#include "testing/rng.h"

namespace inlog::scenario::attaching {

// One task of one process. Each role returns once `stopping` is set, or its process is dead.
struct Actor {
  Engine& engine;
  Model& model;
  internal::Rng& rng;
  std::shared_ptr<const bool> stopping;
  int id = 0;
};

// Appends and sends to kInput.
void Write(const Actor& actor);
// Reads kInput as a member of kGroup.
void ReadInGroup(const Actor& actor);
// Reads all of kInput without a group, and so must get each record once whatever the holders do.
void ReadAlone(const Actor& actor);
// Copies kInput to kOutput in transactions.
void Copy(const Actor& actor);
// Takes the records of kInput as jobs in a share group, and finishes each in a transaction that
// writes it to kResults.
void WorkOnJobs(const Actor& actor);
// Raises the one key of kCounts with conditional appends.
void CountByKey(const Actor& actor);

}  // namespace inlog::scenario::attaching
