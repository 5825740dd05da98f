#pragma once

#include <map>
#include <memory>
#include <vector>

#include "streams/node.h"
#include "streams/stage.h"
#include "streams/writer.h"

namespace inlog::streams::internal {

// One task's operators, connected as the Plan says. Their exceptions pass through to the caller.
class Pipeline {
 public:
  // `task` must already have its stores, and `stages` is by NodePlace::stage. All arguments must
  // outlive the pipeline.
  Pipeline(ApplicationContext& shared, const Subtopology& part, TaskContext& task,
           std::map<size_t, Stage>& stages, StepOutput& output);

  void Init() const {
    for (const auto& [index, node] : nodes_) node->Init();
  }
  void Reload() const {
    for (auto& [name, history] : task_.histories) history.Reload();
    for (const auto& [index, node] : nodes_) node->Reload();
  }
  // A node feeds only those after it, so one pass leaves nothing held back.
  void Release() const {
    for (Node* node : holding_back_) node->Release();
  }
  const Outlet& source(size_t node) const { return sources_[node]; }

 private:
  TaskContext& task_;
  std::map<size_t, std::unique_ptr<Node>> nodes_;
  // Indexed by node. Empty for a node that is not a source.
  std::vector<Outlet> sources_;
  std::vector<Node*> holding_back_;
};

}  // namespace inlog::streams::internal
