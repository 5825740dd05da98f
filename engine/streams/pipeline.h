#pragma once

#include <map>
#include <memory>
#include <vector>

#include "streams/node.h"
#include "streams/plan.h"
#include "streams/writer.h"

namespace inlog::streams::internal {

// One task's operators, connected as the Plan says. Their exceptions pass through to the caller.
class Pipeline {
 public:
  // `task` must already have its stores. All arguments must outlive the pipeline.
  Pipeline(const Plan& plan, const Subtopology& part, TaskContext& task, StepOutput& output);

  void Init() const {
    for (const auto& [index, node] : nodes_) node->Init();
  }
  void Reload() const {
    for (const auto& [index, node] : nodes_) node->Reload();
  }
  // A node feeds only those after it, so one pass leaves nothing held back.
  void Release() const {
    for (Node* node : holding_back_) node->Release();
  }
  const Outlet& source(size_t node) const { return sources_[node]; }

  // The first node that has a chore, or null.
  Node* WithChore() const {
    for (Node* node : with_chores_) {
      if (node->HasChore()) return node;
    }
    return nullptr;
  }

 private:
  std::map<size_t, std::unique_ptr<Node>> nodes_;
  // Indexed by node. Empty for a node that is not a source.
  std::vector<Outlet> sources_;
  std::vector<Node*> with_chores_;
  std::vector<Node*> holding_back_;
};

}  // namespace inlog::streams::internal
